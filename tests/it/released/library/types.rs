//! The types of `domain`, with their fields and variants. They may gain more of either.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use chrono::NaiveDate;
use chrono_tz::Tz;
use kratchet::domain::*;
use serde_json::Value;
use url::Url;
use uuid::Uuid;

macro_rules! structs {
    ($($name:ty { $($field:tt: $kind:ty),* })*) => {
        $(const _: fn(&$name) = |_it| { $(let _: &$kind = &_it.$field;)* };)*
    };
}

macro_rules! enums {
    ($($name:ident {
        $($variant:ident $(($($item:ty),*))? $({ $($field:ident: $kind:ty),* })?),*
    })*) => {
        $($(const _: fn($name) = |it| {
            $(let _ = $name::$variant($(super::any::<$item>()),*);)?
            if let $name::$variant { $($($field,)*)? .. } = it {
                $($(let _: $kind = $field;)*)?
            }
        };)*)*
    };
}

structs! {
    Actor { kind: String, name: String }
    Identity { actor: Actor, roles: Vec<Role>, selector: Option<Selector> }
    Token { name: Name, roles: Vec<Role>, selector: Option<Selector>, expires_at: Option<Time>,
        created_at: Time, rotated_at: Option<Time> }
    Caller<may::Read> { actor: Actor, selector: Option<Selector>, is_admin: bool }
    Account { name: Name, vendor: String, settings: serde_json::Value, base_url: Option<Origin>,
        rate_limit: Option<NonZeroU32>, in_cluster_checks: bool, revision: i64, created_at: Time,
        updated_at: Time }
    Origin {}
    Signature { by: Actor, at: Time, reason: Option<Reason> }
    Verdict { is_favourable: bool, signature: Signature }
    Override { freezes: Vec<Name>, windows: bool }
    Terms { not_before: Option<Time>, reason: Option<Reason>, overrides: Option<Override> }
    Calendar { windows: Vec<(Name, Window)>, freezes: Vec<(Name, Freeze)>, protections: Vec<(Name,
        Protection)>, version_blocks: Vec<(Name, VersionBlock)> }
    Guards {}
    Slot { start: Time, end: Option<Time> }
    Change { what: String, from: Option<String>, to: Option<String> }
    Check { code: CheckCode, status: CheckStatus, message: String, at: Time }
    Waiver { check: CheckCode, signature: Signature }
    Outlook { moves_control_plane: bool, minors: Option<(Minor, Minor)>, rolled: Vec<String> }
    Cluster { id: ClusterId, name: Name, account: Name, vendor: String, vendor_ref: String,
        labels: Labels, desired_version: Option<Version>, drift: Option<Drift>,
        observed: Observation, observed_at: Time, lost: Option<Lost>,
        vendor_support: Option<VendorSupport>, live_upgrade: Option<UpgradeId>, revision: i64,
        created_at: Time }
    Lost { how: Status, message: String, since: Time }
    Event { id: EventId, kind: String, at: Time, actor: Actor, cluster: Option<Name>,
        upgrade: Option<UpgradeId>, rollout: Option<RolloutId>, message: String, data: Value }
    NewEvent { kind: String, actor: Actor, cluster: Option<ClusterId>, upgrade: Option<UpgradeId>,
        rollout: Option<RolloutId>, message: String, data: Value }
    Request { version: Option<Target>, image: Option<ImageRequest>, scope: Scope,
        node_pools: Option<Vec<String>>, addons: Addons, allow_preview: bool }
    Goal { request: Request, resolved: Option<Version>, unnamed_patch: bool }
    Attempt { intent: Uuid, step: Step, succeeded: bool, generation: Generation }
    History { 0: Vec<Attempt> }
    Name {}
    ClusterId { 0: Uuid }
    UpgradeId { 0: Uuid }
    RolloutId { 0: Uuid }
    EventId { 0: i64 }
    Intent { id: Uuid, token: Uuid, step: Step, before: Observation, memo: serde_json::Value,
        created_at: Time, answer: Option<Answer>, answered_at: Option<Time>,
        adopted: Option<Receipt>, finished_since: Option<Time>, disputed: Option<Generation>,
        settlement: Option<Settlement> }
    Receipt { operation: Option<String>, address: Option<String>, ending: Option<Ending> }
    LabelKey {}
    LabelValue {}
    Observation { identity: String, region: Option<String>, control_plane: ControlPlane,
        pools: Vec<Pool>, pools_have_versions: bool, addons: Vec<Addon>, auto_upgrades: bool }
    ControlPlane { version: Option<Version>, health: Health, emulating: Option<Version>,
        patch_pending: Option<bool>, generation: Generation }
    Pool { name: String, version: Option<Version>, health: Health, nodes: Option<u32>,
        image_type: Option<String>, image_release: Option<String>, generation: Generation }
    Addon { name: String, version: Version, health: Health }
    Generation { 0: Vec<String> }
    Survey { observed: Observation, offers: Offers, rules: Rules, memo: serde_json::Value }
    Offers { control_plane: Vec<Offer>, pools: Vec<Version>, images: Vec<ImageOffer>,
        newest_releases: BTreeMap<String, String>, release_names: BTreeMap<String, ReleaseNames>,
        addons: Vec<AddonNeed>, notices: Vec<Notice>, refusal: Option<String>,
        barriers: Vec<Barrier>, fixed_pools: BTreeMap<String, String>,
        fixed_images: BTreeMap<String, String> }
    Barrier { minor: Minor, why: String }
    Offer { version: Version, preview: bool }
    ImageOffer { name: String, alias: Option<String>, family: String, first_minor: Option<Minor>,
        last_minor: Option<Minor>, selectable: bool, unfit_pools: Vec<String> }
    AddonNeed { addon: String, minor: Minor, at_least: Version, install: Version }
    Notice { occasion: Occasion, warning: Warning }
    Rules { moves: Moves, pool_moves: PoolMoves, patches: Patches, succession: Succession,
        skew: Skew, releases: Releases, image_with_version: bool, resumes: Resumes,
        rolls_unread_pools: bool }
    Plan { steps: Vec<Step>, blockers: Vec<Blocker>, warnings: Vec<Warning>, checks: Vec<Check>,
        busy: Option<String> }
    Blocker { code: BlockerCode, message: String }
    Warning { code: String, message: String }
    Policy { schedule: Schedule, time_zone: Zone, rollout: RolloutOrder, next_run: Option<Time>,
        last_run: Option<Run> }
    Run { tick: Time, rollout: Result<RolloutId, String> }
    Schedule {}
    MemberPlan { goal: Option<Goal>, hash: String, steps: Vec<Step>, blockers: Vec<Blocker>,
        warnings: Vec<Warning>, checks: Vec<Check>, has_arrived: bool, resumes: Option<UpgradeId> }
    Member { cluster_id: ClusterId, cluster: Name, stage: usize, phase: Phase, plan: MemberPlan,
        upgrade: Option<UpgradeId>, skipped: Option<Signature>, before: Observation,
        after: Option<Observation>, state: MemberState, wait: Option<Wait>, error: Option<Failure> }
    Standing { cluster: ClusterId, stage: usize, state: MemberState, labels: AllLabels,
        is_taken: bool }
    Rollout { id: RolloutId, name: Name, selector: Selector, upgrade: MemberOrder,
        stages: Vec<StageRecord>, unmatched: Vec<ClusterId>, plan_hash: String, requested_by: Actor,
        policy: Option<Name>, retry_of: Option<RolloutId>, pause_requested: bool,
        cancel_requested: bool, wait: Option<Wait>, error: Option<Failure>,
        outcome: Option<Outcome>, created_at: Time, started_at: Option<Time>,
        finished_at: Option<Time> }
    StageRecord { stage: Stage, approval: Option<Verdict>, verdict: Option<Verdict>,
        budgets: Vec<(u32, Signature)>, started_at: Option<Time>, finished_at: Option<Time>,
        passed_at: Option<Time> }
    Tally { rollout: Rollout, counts: Vec<(usize, MemberState, u32)>, unmatched: Vec<Name> }
    RolloutOrder { name: Name, selector: Selector, upgrade: MemberOrder, stages: Vec<Stage> }
    MemberOrder { request: Request, expect_version: Option<Version>, terms: Terms,
        waive: Vec<CheckCode> }
    Stage { name: Name, selector: Selector, max_parallel: Parallelism, max_failures: u32,
        soak: Duration, approval: bool, one_at_a_time_by: Option<LabelKey>, gate: Option<Duration> }
    RolloutPlan { order: RolloutOrder, hash: String, members: Vec<Candidate>,
        unmatched: Vec<Cluster>, warnings: Vec<Warning>, forecast: Forecast }
    Candidate { cluster: Cluster, stage: usize, plan: MemberPlan }
    Forecast { stage_ends: Vec<Option<Time>>, past_support: Vec<PastSupport>, assumed: Assumptions }
    Assumptions { control_plane: Duration, node: Duration, addon: Duration, nodes_if_unknown: u32 }
    PastSupport { cluster: Name, support_ends: Option<NaiveDate>, finish: Option<Time> }
    Saved<Freeze> { id: Uuid, name: Name, rule: Freeze, revision: i64, updated_by: Actor,
        created_at: Time, updated_at: Time }
    Freeze { selector: Selector, from: Option<Time>, until: Option<Time>, reason: Reason }
    Protection { selector: Selector }
    VersionBlock { version: Version, selector: Selector, reason: Reason }
    Selector {}
    Requirement { key: LabelKey, values: Option<Vec<String>>, negated: bool }
    ImageChange { from: Option<String>, to: Image }
    VendorSupport { minor: Version, ends: NaiveDate, extended_until: Option<NaiveDate> }
    Support { ends: NaiveDate, is_exact: bool, extended_until: Option<NaiveDate>,
        is_from_vendor: bool }
    VendorError { fault: Fault, message: String, words: Option<Box<VendorWords>>,
        retry_after: Option<Duration> }
    VendorWords { message: String, code: Option<String>, http_status: Option<u16>,
        request_id: Option<String> }
    Hold { code: WaitCode, message: String, until: Option<Time> }
    Wait { code: WaitCode, message: String, since: Time, until: Option<Time> }
    Failure { code: String, message: String, vendor: Option<VendorWords> }
    Upgrade { id: UpgradeId, cluster_id: ClusterId, cluster: Name, cluster_identity: String,
        goal: Goal, plan_hash: String, warnings: Vec<Warning>, steps: Vec<StepRecord>,
        requested_by: Actor, terms: Terms, approval: Option<Verdict>, checks: Vec<Check>,
        waivers: Vec<Waiver>, rollout: Option<RolloutId>, retry_of: Option<UpgradeId>,
        pause_requested: bool, cancel_requested: bool, wait: Option<Wait>, error: Option<Failure>,
        watch_until: Option<Time>, outcome: Option<Outcome>, revision: i64, created_at: Time,
        started_at: Option<Time>, finished_at: Option<Time> }
    Turn { has_come: bool, is_paused: bool, is_approved: bool }
    StepRecord { step: Step, state: StepState, operation: Option<String>, progress: Option<String>,
        evidence: Option<Evidence>, started_at: Option<Time>, finished_at: Option<Time> }
    Minor {}
    Version {}
    Webhook { name: Name, url: Url, types: Option<Vec<String>>, revision: i64, created_at: Time,
        updated_at: Time }
    Delivery { event: EventId, kind: String, state: DeliveryState, due_at: Option<Time>,
        attempts: Vec<DeliveryAttempt> }
    DeliveryAttempt { at: chrono::DateTime<chrono::Utc>, status: Option<u16>, error: Option<String>
        }
    TypePattern {}
    Window { selector: Selector, days: Vec<Day>, start: TimeOfDay, end: TimeOfDay, time_zone: Zone }
    Day { 0: chrono::Weekday }
    TimeOfDay {}
    Zone { 0: Tz }
    Reason {}
}

enums! {
    Role { Viewer, Operator, Approver, Admin }
    CheckCode { VendorHealth, ImageSupport, EndOfSupport, AutoUpgrade, HealthIssues,
        UpgradeInsights, VendorPrecheck, RemovedApiCalls, RemovedApiManifests, DisruptionBudgets,
        NodesReady, KubeletSkew, AdmissionWebhooks }
    CheckStatus { Pass, Warn, Fail, Unknown }
    Status { Ready, Busy, Failed, Stopped, Unreachable, Gone, Replaced }
    Drift { InSync, Unknown, Ahead, Behind }
    Target { Version(Version), LatestPatch, NextMinor, Latest }
    ImageRequest { Latest, Named(String) }
    Scope { Cluster, ControlPlane, NodePools }
    Addons { Required, None }
    Answer { Accepted(Receipt), Error(VendorError) }
    Ending { NothingToDo(VendorWords), Mishap(VendorWords) }
    Settlement { Succeeded, Failed, Declined, NotApplied, Abandoned }
    Health { Ready, Busy(String), Failed(String), Stopped(String) }
    ReleaseNames { ByVersion, Numbered(String), ByOs }
    Occasion { AnyPlan, ControlPlaneMoves, Reaching(Minor), NodesRoll }
    Moves { ControlPlane, WholeCluster }
    Resumes { Never, HalfDone, HalfDoneOrFailed }
    PoolMoves { Never, OneMinor, AnyMinors }
    Patches { Named, Unnamed, VendorManaged }
    Succession { EveryMinor, Table(Vec<Minor>) }
    Skew { Minors(u64), Level }
    Releases { Never, NewestOnly, NewestOrNamed }
    BlockerCode { Downgrade, VersionNotOffered, VersionUnknown, Skew, Unsupported, ClusterStopped,
        ClusterUnhealthy, UnknownNodePool, UnexpectedVersion, StalePlan, UnsafeStep, VersionBlocked,
        CheckFailed, ClusterGone, ClusterReplaced, ClusterForgotten, CredentialsRejected,
        VendorUnreachable }
    MemberState { Pending, Queued, Running, Waiting, Paused, NeedsAttention, Succeeded, Failed,
        Cancelled, Blocked, Skipped }
    Phase { Pending, Parked, Started, Arrived, Blocked, Skipped, Cancelled }
    Parallelism { Count(NonZeroU32), Percent(u8) }
    Step { Cluster { from: Version, to: Option<Version> }, ControlPlane { from: Version,
        to: Option<Version> }, NodePool { pool: String, from: Option<Version>, to: Option<Version>,
        image: Option<ImageChange> }, NodeImage { pool: String, image: ImageChange }, Addon {
        addon: String, from: Version, to: Version } }
    Image { Type(String), Release(String), NewestRelease }
    Resource { ControlPlane, Pool(&str), Addon(&str) }
    Fault { NotSent, Unanswered, Throttled, Busy, Credentials, NotFound, Refused }
    WaitCode { NotBefore, VendorBusy, VendorThrottled, VendorUnreachable, CredentialsRejected,
        WriteUnanswered, AwaitingResult, ClusterMissing, AwaitingNodes, AwaitingChecks, Watching,
        ApprovalRequired, Frozen, WindowClosed, RolloutPaused, AwaitingTurn, Soaking,
        AwaitingVerdict, UpgradeInProgress, MemberPaused }
    State { Queued, Running, Waiting, Paused, NeedsAttention, Succeeded, Failed, Cancelled }
    Outcome { Succeeded, Failed, Cancelled }
    Resolution { KeepWatching, Resend, Fail }
    NotAllowed { Ended(State), Cancelling, NotInNeed(State), NothingToResend, NotRetryable(State),
        NeedsNoApproval, AlreadyApproved, InRollout(String) }
    StepState { Pending, Running, Succeeded, Failed, Skipped, Cancelled }
    Evidence { VendorReported, NodesVerified }
    DeliveryState { Pending, Delivered, Failed }
}
