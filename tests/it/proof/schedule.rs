//! The schedule that a seed generates: a cluster, a request and a sequence of actions.

use fastrand::Rng;
use kratchet::engine::Boundary;
use strum::VariantArray;

use super::stepper::LEASE;
use crate::{
    contract::{ALL, Subject, minor},
    rig::*,
};

pub struct Schedule {
    pub vendor: Subject,
    pub cluster: Value,
    pub request: Value,
    /// The minor that must be reached, and never passed.
    pub goal: &'static str,
    pub actions: Vec<Action>,
    /// If set, the upgrade is rolled back when it first ends, and these actions hit the rollback.
    pub rollback: Option<Vec<Action>>,
}

#[derive(Debug, Clone)]
pub enum Action {
    Pass,
    Die(Boundary),
    Freeze(Boundary),
    Thaw,
    /// The vendor's work moves one stage on.
    Advance,
    Wait(u64),
    Fault(Value),
    ClearFaults,
    ExpireTokens,
    Operator(&'static str),
    Outsider(Outsider),
    BackUp,
    /// Restores the last backup, if there is one.
    Restore,
    /// A write gets no response and has no visible effect. An operator fails the upgrade, and then
    /// `rival` asks for the same cluster.
    GiveUp {
        applied: bool,
        rival: Rival,
    },
    /// The work goes on for a while, and then reads go back to what they were before it.
    FlipBack,
}

#[derive(Debug, Clone, Copy, VariantArray)]
pub enum Rival {
    Retry,
    Rollout,
}

#[derive(Debug, Clone, Copy, VariantArray)]
pub enum Outsider {
    Repair,
    Upgrade,
    UpgradePool,
    AddPool,
    DeletePool,
    DeleteCluster,
    RecreateCluster,
}

impl Schedule {
    /// `switches` is the simulator's list of them.
    pub fn of(seed: u64, switches: &Value) -> Self {
        let mut rng = Rng::with_seed(seed);
        let vendor = ALL.into_iter().nth(seed as usize % ALL.len()).unwrap();
        let name = format!("seed-{seed}");
        let base = if vendor.patch_comes_first && rng.bool() {
            vendor.unpatched()
        } else {
            (vendor.cluster)()
        };
        let mut cluster = with(base, json!({"name": name, "labels": {"run": name}}));
        for (name, switch) in switches[vendor.vendor()].as_object().unwrap() {
            let value = text(rng.choice(switch["values"].as_array().unwrap()).unwrap());
            // The other switches would stay in effect after this run.
            let is_its_own = !text(&switch["about"]).contains("Account-wide");
            if is_its_own && !vendor.tested_separately.contains(&(name, value)) {
                cluster["switches"][name] = json!(value);
            }
        }
        let (mut request, goal) = match rng.u8(..8) {
            0 => (json!({"version": "latest-patch"}), vendor.start),
            1 => (
                json!({"version": "next-minor", "expect_version": minor(vendor.start)}),
                vendor.next_minor,
            ),
            2 | 3 => (json!({"version": minor(vendor.latest)}), vendor.latest),
            _ => (json!({"version": "1.34"}), vendor.next_minor),
        };
        // No client can detect an outside change that a stale read or the vendor itself hides.
        let is_on = |(name, value): &(&str, &str)| cluster["switches"][name] == *value;
        let has_outsiders = rng.bool() && !vendor.hides_outside_work.iter().any(is_on);
        let mut actions: Vec<_> =
            (0..rng.usize(15..70)).map(|_| action(&mut rng, has_outsiders)).collect();
        // Early, since most runs have ended long before their last action.
        let early = rng.usize(..10);
        match rng.u8(..6) {
            0 | 1 => {
                actions.insert(rng.usize(early..actions.len()), Action::Restore);
                actions.insert(early, Action::BackUp);
            }
            2 => {
                let rival = *rng.choice(Rival::VARIANTS).unwrap();
                actions.insert(early / 2, Action::GiveUp { applied: rng.bool(), rival });
            }
            3 if !has_outsiders => actions.insert(early, Action::FlipBack),
            _ => {}
        }
        let mut rollback = None;
        if let Some(pace) = vendor.pace.filter(|_| rng.bool()) {
            cluster["upgrades_only"] = json!(false);
            if rng.bool() {
                request["pace"] = json!({pace: 2});
            }
            add_aborts(&mut rng, &mut actions);
            rollback = rng.bool().then(|| {
                let mut actions = (0..rng.usize(5..40)).map(|_| action(&mut rng, false)).collect();
                add_aborts(&mut rng, &mut actions);
                actions
            });
        }
        Self { vendor, cluster, request, goal: minor(goal), actions, rollback }
    }
}

fn add_aborts(rng: &mut Rng, actions: &mut Vec<Action>) {
    for _ in 0..rng.u8(..3) {
        actions.insert(rng.usize(..actions.len()), Action::Operator("abort"));
    }
}

fn action(rng: &mut Rng, has_outsiders: bool) -> Action {
    let boundary = *rng.choice(Boundary::VARIANTS).unwrap();
    match rng.u8(..100) {
        0..26 => Action::Pass,
        26..33 => Action::Die(boundary),
        33..40 => Action::Freeze(boundary),
        40..43 => Action::Thaw,
        43..60 => Action::Advance,
        60..74 => {
            Action::Wait(rng.choice([10, 10, 10, LEASE + 1, LEASE + 1, 200, 6 * 3600]).unwrap())
        }
        74..86 => Action::Fault(fault(rng)),
        86..88 => Action::ClearFaults,
        88 => Action::ExpireTokens,
        89..96 => Action::Operator(
            rng.choice(["pause", "resume", "resume", "cancel", "retry", "retry", "keep_watching"])
                .unwrap(),
        ),
        _ if has_outsiders => Action::Outsider(*rng.choice(Outsider::VARIANTS).unwrap()),
        _ => Action::Fault(json!({"on": "read", "times": null, "effect": {"kind": "stale"}})),
    }
}

fn fault(rng: &mut Rng) -> Value {
    let on = rng
        .choice(["write", "write", "write", "read", "read", "token", "operation", "operation"])
        .unwrap();
    let applied = on == "write" && rng.bool();
    let effect = match (on, rng.u8(..40)) {
        ("operation", _) => json!({"kind": rng.choice(["fail", "fail", "stall", "ignore"])}),
        (_, 0..8) => json!({"kind": "drop", "applied": applied}),
        (_, 8..14) => json!({"kind": "hold", "applied": applied}),
        (_, 14..20) => {
            json!({"kind": "status", "status": 429, "retry_after": rng.choice([None, Some(5), Some(90)])})
        }
        (_, 20..28) => {
            json!({"kind": "status", "status": rng.choice([500, 502, 503, 504]), "applied": applied})
        }
        (_, 28..34) => {
            json!({"kind": "html", "status": rng.choice([403, 404, 502]), "applied": applied})
        }
        (_, 34..39) => json!({"kind": "truncate"}),
        _ => json!({"kind": "huge"}),
    };
    json!({"on": on, "times": rng.u8(1..=3), "effect": effect})
}
