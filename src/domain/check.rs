//! Readiness checks: what can be foreseen about an upgrade.

use serde::{Deserialize, Serialize};

use super::{
    Blocker, BlockerCode, Minor, Signature, Time,
    text::{as_keyword, printable},
};

/// Enough to act on, and few enough to store and to read.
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
    /// The others fail only beside a blocker, which is the vendor's rule and not ours to set aside.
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

    /// A failure that lists `findings` and ends with `advice`, or with none a pass that says `clean`.
    pub fn finds(self, findings: &[String], advice: &str, clean: &str, at: Time) -> Check {
        match findings {
            [] => self.is(CheckStatus::Pass, clean, at),
            _ => self.is(CheckStatus::Fail, format!("{}. {advice}", first_few(findings)), at),
        }
    }
}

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
    /// When this was found, which for a vendor's own finding may be a while ago.
    pub at: Time,
}

impl Check {
    pub fn blocker(&self, waived: &[CheckCode]) -> Option<Blocker> {
        let fails = self.status == CheckStatus::Fail;
        self.unless_waived(waived, "fails").filter(|_| fails)
    }

    /// What `require_checks` blocks on, beside a failure.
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

/// A person's acceptance of whatever one check finds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub check: CheckCode,
    pub signature: Signature,
}

impl Waiver {
    pub fn of_each(checks: &[CheckCode], signature: &Signature) -> Vec<Self> {
        checks.iter().map(|&check| Self { check, signature: signature.clone() }).collect()
    }

    /// Adds those of `more` that are for other checks, and says whether there were any.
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

/// What a plan is about to do, as far as checks care.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    pub moves_control_plane: bool,
    /// The control plane's minor now and at the end, if those differ.
    pub minors: Option<(Minor, Minor)>,
    /// The pools whose nodes are drained.
    pub rolled: Vec<String>,
    /// Whether the very next step takes the control plane to a new minor.
    pub starts_with_hop: bool,
    /// The add-ons that move, each with the control plane's minor at that time.
    pub moved_addons: Vec<(String, Minor)>,
    /// Whether a finding that the vendor is still working out has to be waited for. Otherwise it
    /// may be `unknown`.
    pub needs_verdict: bool,
}

impl Outlook {
    pub fn is_idle(&self) -> bool {
        !self.moves_control_plane && self.rolled.is_empty()
    }
}
