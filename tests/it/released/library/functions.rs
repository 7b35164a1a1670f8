//! The functions, constants and traits of `domain`.

use std::{cmp::Ordering, ops::Range};

use chrono::NaiveDate;
use kratchet::domain::*;
use url::Url;

use super::any;

/// `=>` gives the item of an iterator.
macro_rules! methods {
    ($($owner:ty { $($name:ident($($argument:ty),*) $(-> $result:ty)? $(=> $item:ty)?;)* })*) => {
        $($(const _: fn() = || {
            let _call = || <$owner>::$name($(any::<$argument>()),*);
            $(let _: $result = _call();)?
            $(let _: Option<$item> = _call().next();)?
        };)*)*
    };
}

methods! {
    Actor { token(&str) -> Actor; oidc(&Name, &str) -> Actor; system() -> Actor; }
    Attempt { is_superseded(&Attempt, &Observation) -> bool; }
    BlockerCode { because(BlockerCode, &str) -> Blocker; }
    Calendar { guards(&Calendar, &AllLabels, &Terms) -> Guards; }
    Caller<may::Read> { admit(Identity) -> Option<Caller<may::Read>>; }
    Change { between(&Observation, &Observation) -> Vec<Change>; }
    Check { blocker(&Check, &[CheckCode]) -> Option<Blocker>; }
    CheckCode {
        is_waivable(CheckCode) -> bool;
        is(CheckCode, CheckStatus, &str, Time) -> Check;
        finds(CheckCode, &[String], &str, &str, Time) -> Check;
    }
    Cluster {
        status(&Cluster) -> Status;
        support(&Cluster) -> Option<Support>;
        all_labels(&Cluster) -> AllLabels;
        work_out_drift(&mut Cluster, &History);
    }
    ControlPlane { held_at(&ControlPlane) -> Option<Minor>; }
    Day { all() -> Vec<Day>; }
    Drift { of(&Version, &Observation, &History) -> Drift; }
    Failure {
        new(&str, &str) -> Failure;
        of_blockers(&[Blocker]) -> Failure;
        quoting(Failure, Option<VendorWords>) -> Failure;
    }
    Freeze { covers(&Freeze, Time) -> bool; }
    Generation {
        left_of(&Generation, &Generation) -> usize;
        has_replaced(&Generation, &Generation) -> bool;
    }
    Guards {
        hold(&Guards, bool, Time) -> Option<Hold>;
        needs_approval(&Guards) -> bool;
        screen(&Guards, &mut Plan, &Observation, Time);
        blockers(&Guards, &[Step], &Observation) -> Vec<Blocker>;
        next_open(&Guards, Time) -> Option<Time>;
        slots(&Guards, Time) => Slot;
    }
    Health {
        worst(Vec<Health>) -> Health;
        detail(&Health) -> Option<&str>;
        busy_with(&Health) -> Option<&str>;
        is_failed(&Health) -> bool;
    }
    History {
        last(&History, Resource) -> Option<&Attempt>;
        unfinished(&History, Resource, &Observation) -> Option<&Step>;
        half_done(&History, Resource, &Observation) -> Option<&Step>;
    }
    Hold { open_ended(WaitCode, &str) -> Hold; }
    Image {
        name(&Image) -> Option<&str>;
        current(&Image, &Pool) -> Option<&str>;
        is_on(&Image, &Pool) -> bool;
    }
    ImageOffer { fits(&ImageOffer, Minor) -> bool; ends_before(&ImageOffer, Minor) -> bool; }
    Intent { sent_at(&Intent) -> Time; }
    LabelKey { as_str(&LabelKey) -> &str; is_built_in(&LabelKey) -> bool; }
    Member { new((ClusterId, Name), usize, MemberPlan, Observation) -> Member; }
    MemberPlan {
        phase(&MemberPlan) -> Phase;
        again(&MemberPlan, Option<&Upgrade>) -> Option<MemberPlan>;
    }
    MemberState {
        is_live(MemberState) -> bool;
        is_settled(MemberState) -> bool;
        spends_budget(MemberState) -> bool;
        is_left_over(MemberState) -> bool;
    }
    Minor { v1(u64) -> Minor; next(Minor) -> Minor; behind(Minor, Minor) -> u64; }
    Name { as_str(&Name) -> &str; told_apart(&str, &str) -> Name; from_any(&str, &str) -> Name; }
    NewEvent {
        new(&str, &Actor, &str) -> NewEvent;
        on_cluster(NewEvent, ClusterId) -> NewEvent;
        on_upgrade(NewEvent, &Upgrade) -> NewEvent;
        on_rollout(NewEvent, RolloutId) -> NewEvent;
        with(NewEvent, &str, u32) -> NewEvent;
        of_creation(&Upgrade) -> Vec<NewEvent>;
        between(&Upgrade, &Upgrade, &Actor) -> Vec<NewEvent>;
        between_rollouts(&Rollout, &Rollout, &Actor) -> Vec<NewEvent>;
    }
    Notice {
        new(Occasion, &str, &str) -> Notice;
        those_that_apply(Vec<(bool, Occasion, &str, &str)>) -> Vec<Notice>;
    }
    Observation {
        pool(&Observation, &str) -> Option<&Pool>;
        addon(&Observation, &str) -> Option<&Addon>;
        healths(&Observation) => &Health;
        health(&Observation) -> &Health;
    }
    Offer { stable(Version) -> Offer; }
    Origin { url(&Origin) -> &Url; serves(&Origin, &Url) -> bool; }
    Outlook { is_idle(&Outlook) -> bool; }
    Parallelism { of(Parallelism, usize) -> usize; }
    Plan {
        submit_to(&mut Plan, Vec<Check>, &[CheckCode]);
        is_blocked_by(&Plan, &[BlockerCode]) -> bool;
        has_arrived(&Plan) -> bool;
    }
    Policy {
        tick_after(&Policy, Time) -> Option<Time>;
        succeed(&mut Policy, Option<Policy>, Time);
    }
    Receipt { of(String) -> Receipt; ended(Ending) -> Receipt; }
    Request {
        covers_control_plane(&Request) -> bool;
        may_refresh_images(&Request) -> bool;
        covers_pool(&Request, &str) -> bool;
    }
    Resource {
        version_in(Resource, &Observation) -> Option<&Version>;
        generation_in(Resource, &Observation) -> Option<&Generation>;
    }
    Rollout {
        new(RolloutId, RolloutOrder, String, Actor, Time) -> Rollout;
        state(&Rollout) -> State;
        code(&Rollout) -> Option<String>;
        is_done(&Rollout) -> bool;
        is_at_rest(&Rollout) -> bool;
        front(&Rollout) -> usize;
        stage_named(&Rollout, &Name) -> Option<usize>;
        proceed(&mut Rollout);
        wait_for(&mut Rollout, Hold, Time);
        raise(&mut Rollout, Failure);
        finish(&mut Rollout, Outcome, Option<Failure>, Time);
        pause(&mut Rollout) -> Result<(), NotAllowed>;
        resume(&mut Rollout) -> Result<(), NotAllowed>;
        set_budget(&mut Rollout, u32, &[Standing], Signature) -> Result<(), NotAllowed>;
        admit_new_target(&Rollout, &Member) -> Result<(), NotAllowed>;
        over_budget(&Rollout, &[Standing]) -> Option<(usize, usize)>;
        cancel(&mut Rollout) -> Result<(), NotAllowed>;
        decide(&mut Rollout, usize, Verdict, &[Standing], &Calendar) -> Result<(), NotAllowed>;
        judge(&mut Rollout, usize, Verdict) -> Result<(), NotAllowed>;
        ensure_going_on(&Rollout) -> Result<(), NotAllowed>;
    }
    Rules {
        would_skip(&Rules, &Version, Minor) -> bool;
        stop_between(&Rules, &Version, Minor) -> Option<Minor>;
    }
    Selector {
        all() -> Selector;
        matches(&Selector, &AllLabels) -> bool;
        requirements(&Selector) -> &[Requirement];
    }
    Skew { allows(Skew, &Version, &Version, Minor) -> bool; }
    StageRecord {
        max_failures(&StageRecord) -> u32;
        soak_ends(&StageRecord) -> Option<Time>;
        verdict_due(&StageRecord) -> Option<Time>;
    }
    Step {
        kind(&Step) -> &'static str;
        resource(&Step) -> Resource;
        pool(&Step) -> Option<&str>;
        old_version(&Step) -> Option<&Version>;
        new_version(&Step) -> Option<&Version>;
        image(&Step) -> Option<&ImageChange>;
        rolls(&Step, &str) -> bool;
        rolls_nodes(&Step) -> bool;
        repeats(&Step, &Step) -> bool;
        health_in(&Step, &Observation) -> Option<&Health>;
        is_shown(&Step, &Observation, &Observation) -> bool;
        read_back(&mut Step, &Observation);
    }
    StepRecord { pending(Step) -> StepRecord; }
    Succession { after(&Succession, Minor) -> Option<Minor>; }
    Support { of(Minor, Option<&VendorSupport>) -> Option<Support>; }
    Upgrade {
        waived(&Upgrade) -> Vec<CheckCode>;
        waive(&mut Upgrade, &[CheckCode], &Signature);
        waive_as_requested(&mut Upgrade, &[CheckCode]);
        note_checks(&mut Upgrade, Vec<Check>);
        new(UpgradeId, &Cluster, Goal, (Vec<Step>, String), Actor, Time) -> Upgrade;
        state(&Upgrade) -> State;
        is_done(&Upgrade) -> bool;
        is_at_rest(&Upgrade) -> bool;
        code(&Upgrade) -> Option<String>;
        hold(&Upgrade, &Guards, Option<Turn>, Time) -> Option<Hold>;
        gives_way(&Upgrade) -> bool;
        proceed(&mut Upgrade);
        wait_for(&mut Upgrade, WaitCode, String, Option<Time>, Time);
        hold_on(&mut Upgrade, WaitCode, String, Option<Time>, Time);
        is_being_watched(&Upgrade, Time) -> bool;
        raise(&mut Upgrade, Failure, Time);
        succeed(&mut Upgrade, Time);
        fail(&mut Upgrade, Failure, Time);
        finish_cancelled(&mut Upgrade, Time);
        pause(&mut Upgrade) -> Result<(), NotAllowed>;
        resume(&mut Upgrade) -> Result<(), NotAllowed>;
        cancel(&mut Upgrade, Time) -> Result<(), NotAllowed>;
        resolve(&mut Upgrade, Resolution, &Reason, Time) -> Result<(), NotAllowed>;
        decide(&mut Upgrade, Verdict, &Guards) -> Result<(), NotAllowed>;
        ensure_retryable(&Upgrade) -> Result<(), NotAllowed>;
        ensure_going_on(&Upgrade) -> Result<(), NotAllowed>;
        steps_in(&Upgrade, StepState) => &Step;
        has_step(&Upgrade, StepState) -> bool;
        replan(&mut Upgrade, &[Step]);
        start_step(&mut Upgrade, Time);
        running_step(&mut Upgrade) -> Option<&mut StepRecord>;
        postpone_step(&mut Upgrade);
        confirm_step(&mut Upgrade, &Observation, Evidence, Option<String>, Time);
        close_step(&mut Upgrade, StepState, Time);
    }
    VendorError {
        new(Fault, &str) -> VendorError;
        code(&VendorError) -> Option<&str>;
        beside_the_cluster(VendorError) -> VendorError;
        before_sending(VendorError) -> VendorError;
    }
    VendorWords { new(Option<String>, &str) -> VendorWords; shortened(VendorWords) -> VendorWords; }
    Verdict { allows(&Option<Verdict>) -> bool; }
    Version {
        minor(&Version) -> Minor;
        has_patch(&Version) -> bool;
        has_build(&Version) -> bool;
        contains(&Version, &Version) -> bool;
        against(&Version, &Version) -> Ordering;
        reaches(&Version, &Version) -> bool;
        reaches_but_for_build(&Version, &Version) -> bool;
        without_build(&Version) -> Version;
        tidied(Version) -> Version;
    }
    VersionBlock { stops(&VersionBlock, &Step, &Observation) -> bool; }
    Warning { new(&str, &str) -> Warning; }
    Window { opening_from(&Window, Time) -> Option<Range<Time>>; }
}

const _: fn(&[String]) -> String = first_few;
const _: NaiveDate = day(2026, 1, 1);
const _: (Parallelism, TimeOfDay) = (Parallelism::ONE, TimeOfDay::END_OF_DAY);
const _: [&[Role]; 5] = [
    may::Read::ROLES,
    may::Plan::ROLES,
    may::Operate::ROLES,
    may::Approve::ROLES,
    may::Administer::ROLES,
];

#[derive(serde::Serialize, serde::Deserialize)]
struct OwnRule(Selector);

impl Rule for OwnRule {
    const KIND: &str = "own";

    fn selector(&self) -> &Selector {
        &self.0
    }
}
