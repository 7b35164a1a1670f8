//! Readiness checks, which find problems before an upgrade runs into them, and their waivers.

use serde::{Deserialize, Serialize};

use super::{
    Blocker, BlockerCode, Minor, Signature, Time,
    text::{as_keyword, printable},
};

/// How many findings a check's message lists. More would be hard to read and costly to store.
const FINDINGS_SHOWN: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CheckCode {
    VendorHealth,
    ImageSupport,
    EndOfSupport,
    AutoUpgrade,
    HealthIssues,
    UpgradeInsights,
    VendorPrecheck,
    RemovedApiCalls,
    RemovedApiManifests,
    DisruptionBudgets,
    NodesReady,
    KubeletSkew,
    AdmissionWebhooks,
    AddonCompatibility,
    NodeCompatibility,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    Warn,
    Fail,
    Unknown,
}

as_keyword!(CheckCode);
as_keyword!(CheckStatus);

impl CheckCode {
    /// `VendorHealth` and `ImageSupport` cannot be waived. They only fail when the plan also has a
    /// blocker that comes from the vendor's own rules, which Kratchet cannot lift.
    pub fn is_waivable(self) -> bool {
        !matches!(self, Self::VendorHealth | Self::ImageSupport)
    }

    /// A vendor's precheck runs as part of the step, so no plan can have its result.
    fn can_be_known_beforehand(self) -> bool {
        self != Self::VendorPrecheck
    }

    pub fn is(self, status: CheckStatus, message: impl AsRef<str>, at: Time) -> Check {
        Check { code: self, status, message: printable(message.as_ref()), at }
    }

    /// Builds a failed check that lists `findings` and ends with `advice`. If there are no
    /// findings, builds a passed check with the message `clean`.
    pub fn finds(self, findings: &[String], advice: &str, clean: &str, at: Time) -> Check {
        match findings {
            [] => self.is(CheckStatus::Pass, clean, at),
            _ => self.is(CheckStatus::Fail, format!("{}. {advice}", first_few(findings)), at),
        }
    }
}

/// Joins the first `FINDINGS_SHOWN` findings, and says how many more there are.
pub fn first_few(findings: &[String]) -> String {
    let (shown, rest) = findings.split_at(findings.len().min(FINDINGS_SHOWN));
    match rest.len() {
        0 => shown.join("; "),
        more => format!("{}; and {more} more", shown.join("; ")),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub code: CheckCode,
    pub status: CheckStatus,
    pub message: String,
    /// When the result was determined. For a check that the vendor runs, that may be some time ago.
    pub at: Time,
}

impl Check {
    pub fn blocker(&self, waived: &[CheckCode]) -> Option<Blocker> {
        let fails = self.status == CheckStatus::Fail;
        self.unless_waived(waived, "fails").filter(|_| fails)
    }

    /// The blocker that `require_checks` adds for a check whose status is `unknown`.
    pub fn blocker_if_unknown(&self, waived: &[CheckCode]) -> Option<Blocker> {
        let is_unknown = self.status == CheckStatus::Unknown && self.code.can_be_known_beforehand();
        self.unless_waived(waived, "is unknown, which require_checks does not allow")
            .filter(|_| is_unknown)
    }

    fn unless_waived(&self, waived: &[CheckCode], finding: &str) -> Option<Blocker> {
        let Self { code, message, .. } = self;
        (code.is_waivable() && !waived.contains(code)).then(|| {
            BlockerCode::CheckFailed
                .because(format!("The check {code} {finding}, and is not waived. {message}"))
        })
    }
}

/// An operator's decision to go ahead whatever one check finds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub check: CheckCode,
    pub signature: Signature,
}

impl Waiver {
    pub fn of_each(checks: &[CheckCode], signature: &Signature) -> Vec<Self> {
        checks.iter().map(|&check| Self { check, signature: signature.clone() }).collect()
    }

    /// Adds the waivers in `more` for checks that are not waived yet. Returns whether it added any.
    pub fn merge(waivers: &mut Vec<Self>, more: impl IntoIterator<Item = Self>) -> bool {
        let before = waivers.len();
        for waiver in more {
            if waivers.iter().all(|it| it.check != waiver.check) {
                waivers.push(waiver);
            }
        }
        waivers.len() > before
    }
}

/// A summary of what a plan will change, which decides the checks that apply.
#[derive(Debug, Clone, Default)]
pub struct PlanImpact {
    pub moves_control_plane: bool,
    /// The control plane's current and final minor versions, if they differ.
    pub minors: Option<(Minor, Minor)>,
    /// The pools whose nodes are drained.
    pub rolled: Vec<String>,
    /// The pools whose image is their owner's, so that a roll need not bring a newer OS.
    pub custom_images: Vec<String>,
    /// Whether the upgrade waits for the nodes outside the pools, which keeps them within the skew.
    pub waits_for_outside_nodes: bool,
    /// Whether the very next step takes the control plane to a new minor.
    pub starts_with_hop: bool,
    /// The add-ons that are upgraded, each with the control plane's minor version at that point.
    pub moved_addons: Vec<(String, Minor)>,
    /// Whether to wait for a result that the vendor is still computing. If false, the check may be
    /// reported as `unknown`.
    pub needs_verdict: bool,
}

impl PlanImpact {
    pub fn is_idle(&self) -> bool {
        !self.moves_control_plane && self.rolled.is_empty()
    }
}
