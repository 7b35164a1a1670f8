alter table clusters
    -- Why the vendor no longer shows the cluster that `observed` describes.
    add column lost           jsonb,
    -- The last background read, whether or not it succeeded.
    add column tried_at       timestamptz,
    add column vendor_support jsonb,
    -- For filters and counts; from `Cluster::support`.
    add column support_ends   date,
    -- For filters and counts; `Cluster::status` is the same rule.
    add column status         text not null generated always as (coalesce(
        lost ->> 'how',
        jsonb_path_query_first(observed, '$.control_plane.health.status ? (@ != "ready")') #>> '{}',
        jsonb_path_query_first(observed, '$.pools.health.status ? (@ != "ready")') #>> '{}',
        jsonb_path_query_first(observed, '$.addons.health.status ? (@ != "ready")') #>> '{}',
        'ready')) stored;

-- Windows, freezes, protections, version blocks and policies.
create table rules (
    kind       text not null,
    name       text not null,
    id         uuid not null unique default gen_random_uuid(),
    rule       jsonb not null,
    revision   bigint not null default 1,
    updated_by jsonb not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),

    primary key (kind, name)
);

create table rollouts (
    id               uuid primary key,
    name             text not null,
    selector         text not null,
    upgrade          jsonb not null,
    stages           jsonb not null,
    -- The clusters that the selector chose and no stage did.
    unmatched        uuid[] not null,
    plan_hash        text not null,
    requested_by     jsonb not null,
    policy           text,
    retry_of         uuid references rollouts,
    pause_requested  boolean not null default false,
    cancel_requested boolean not null default false,
    wait             jsonb,
    error            jsonb,
    outcome          text,
    created_at       timestamptz not null,
    started_at       timestamptz,
    finished_at      timestamptz,

    state            text not null generated always as (
        case when outcome is not null then outcome
             when error is not null then 'needs_attention'
             when pause_requested then 'paused'
             when wait is not null then 'waiting'
             when started_at is not null then 'running'
             else 'queued' end) stored,

    constraint rollouts_have_stages check (jsonb_array_length(stages) > 0),
    constraint rollout_outcomes_are_known check (outcome in ('succeeded', 'failed', 'cancelled')),
    constraint rollout_outcomes_have_a_time check ((outcome is null) = (finished_at is null)),
    constraint only_failed_rollouts_end_with_an_error
        check (outcome is null or (outcome = 'failed') = (error is not null))
);

create unique index one_live_rollout_per_name on rollouts (name) where outcome is null;
create unique index one_retry_per_rollout on rollouts (retry_of);
create unique index one_live_rollout_per_policy on rollouts (policy) where outcome is null;

alter table upgrades
    add column rollout_id uuid references rollouts,
    add column overrides  jsonb,
    add column approval   jsonb,
    add constraint overrides_have_a_reason check (overrides is null or reason is not null),
    add constraint nobody_approves_their_own check (approval #> '{signature,by}' <> requested_by);

create index upgrades_by_rollout on upgrades (rollout_id) where rollout_id is not null;

create table members (
    rollout_id uuid not null references rollouts,
    cluster_id uuid not null references clusters,
    stage      integer not null,
    phase      text not null,
    plan       jsonb not null,
    upgrade_id uuid unique references upgrades,
    skipped    jsonb,
    -- The cluster as it was planned on, and as its upgrade left it.
    before     jsonb not null,
    after      jsonb,

    primary key (rollout_id, cluster_id),
    constraint phases_are_known check (phase in
        ('pending', 'parked', 'started', 'arrived', 'blocked', 'skipped', 'cancelled')),
    constraint started_members_have_an_upgrade
        check (phase not in ('parked', 'started') or upgrade_id is not null),
    constraint pending_members_are_pinned check (phase <> 'pending' or plan -> 'goal' <> 'null'),
    constraint skips_are_signed check ((phase = 'skipped') = (skipped is not null))
);

create index members_by_cluster on members (cluster_id);

-- A member's state is never stored, so it cannot disagree with its upgrade's.
create function member_state(phase text, u upgrades) returns text immutable language sql return
    case when phase = 'arrived' then 'succeeded'
         when phase = 'parked' and u.outcome is null then 'pending'
         when phase not in ('parked', 'started') then phase
         -- `Upgrade::gives_way` is the same rule.
         when u.outcome = 'failed' and u.started_at is null and u.retry_of is null then 'blocked'
         when u.state = 'waiting' and u.wait ->> 'code' = 'rollout_paused' then 'paused'
         else u.state end;

alter table events add column rollout_id uuid references rollouts;
create index events_by_rollout on events (rollout_id, position) where rollout_id is not null;
