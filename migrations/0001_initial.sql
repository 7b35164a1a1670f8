create table tokens (
    name        text primary key,
    roles       text[] not null,
    selector    text,
    secret_hash bytea not null unique,
    expires_at  timestamptz,
    created_at  timestamptz not null default now(),
    rotated_at  timestamptz,

    constraint tokens_have_known_roles
        check (cardinality(roles) > 0 and roles <@ array['viewer', 'operator', 'approver', 'admin']),
    constraint admins_take_no_selector check (selector is null or 'admin' <> all (roles)),
    constraint tokens_are_hashed check (length(secret_hash) = 32)
);

create table accounts (
    name              text primary key,
    vendor            text not null,
    settings          jsonb not null,
    -- AES-256-GCM: nonce, ciphertext and tag, bound to the account's name.
    credentials       bytea not null,
    key_id            text not null,
    base_url          text,
    rate_limit        integer constraint rate_limits_are_positive check (rate_limit > 0),
    in_cluster_checks boolean not null,
    revision          bigint not null default 1,
    created_at        timestamptz not null default now(),
    updated_at        timestamptz not null default now(),

    constraint accounts_have_one_vendor unique (name, vendor)
);

-- A forgotten cluster keeps its row, so that its upgrades and events keep their meaning.
create table clusters (
    id              uuid primary key,
    name            text not null,
    account         text not null,
    vendor          text not null,
    vendor_ref      text not null,
    labels          jsonb not null,
    desired_version text,
    drift           text,
    observed        jsonb not null,
    observed_at     timestamptz not null,
    revision        bigint not null default 1,
    created_at      timestamptz not null default now(),
    forgotten_at    timestamptz,

    identity        text not null generated always as (observed ->> 'identity') stored,
    account_in_use  text generated always as (case when forgotten_at is null then account end) stored,
    -- What selectors match: the owner's labels and the built-in ones.
    all_labels      jsonb not null generated always as (
        labels || jsonb_strip_nulls(jsonb_object(
            array['vendor', 'account', 'region'],
            array[vendor, account, lower(observed ->> 'region')]))) stored,

    constraint clusters_need_their_account
        foreign key (account_in_use, vendor) references accounts (name, vendor),
    constraint labels_leave_built_ins_alone
        check (jsonb_typeof(labels) = 'object' and not labels ?| array['vendor', 'account', 'region']),
    constraint drift_is_known check (drift in ('in_sync', 'behind', 'ahead', 'unknown')),
    constraint drift_needs_a_desired_version check ((drift is null) = (desired_version is null))
);

create unique index one_cluster_per_name on clusters (name) where forgotten_at is null;
create unique index one_cluster_per_identity on clusters (vendor, identity) where forgotten_at is null;
create index clusters_by_account on clusters (account_in_use);

create table upgrades (
    id               uuid primary key,
    cluster_id       uuid not null references clusters,
    cluster_identity text not null,
    goal             jsonb not null,
    plan_hash        text not null,
    warnings         jsonb not null,
    steps            jsonb not null,
    requested_by     jsonb not null,
    reason           text,
    not_before       timestamptz,
    retry_of         uuid references upgrades,
    pause_requested  boolean not null default false,
    cancel_requested boolean not null default false,
    wait             jsonb,
    error            jsonb,
    watch_until      timestamptz,
    outcome          text,
    revision         bigint not null default 1,
    created_at       timestamptz not null,
    started_at       timestamptz,
    finished_at      timestamptz,

    -- For filters and counts; `Upgrade::state` is the same rule.
    state            text not null generated always as (
        case when outcome is not null then outcome
             when error is not null then 'needs_attention'
             when pause_requested then 'paused'
             when wait is not null then 'waiting'
             when started_at is not null then 'running'
             else 'queued' end) stored,

    constraint outcomes_are_known check (outcome in ('succeeded', 'failed', 'cancelled')),
    constraint outcomes_have_a_time check ((outcome is null) = (finished_at is null)),
    constraint only_failures_end_with_an_error
        check (outcome is null or (outcome = 'failed') = (error is not null)),
    constraint cancellations_were_asked_for check (outcome <> 'cancelled' or cancel_requested),
    constraint nothing_goes_on_after_the_end check (outcome is null or (
        wait is null and not pause_requested
        and not steps @? '$[*] ? (@.state == "pending" || @.state == "running")')),
    constraint one_step_runs_at_a_time
        check (jsonb_array_length(jsonb_path_query_array(steps, '$[*] ? (@.state == "running")')) <= 1),
    constraint succeeded_steps_have_evidence
        check (not steps @? '$[*] ? (@.state == "succeeded" && !exists(@.evidence ? (@ != null)))'),
    constraint successes_have_no_failed_step
        check (outcome <> 'succeeded' or not steps @? '$[*] ? (@.state == "failed")')
);

create unique index one_live_upgrade_per_cluster on upgrades (cluster_id) where outcome is null;
create index upgrades_by_cluster on upgrades (cluster_id, id);
create index upgrades_by_identity on upgrades (cluster_identity);
create index upgrades_by_state on upgrades (state, id);

-- One row for each write to a vendor, committed before that write is sent.
create table intents (
    id             uuid primary key,
    upgrade_id     uuid not null references upgrades,
    token          uuid not null,
    step           jsonb not null,
    before         jsonb not null,
    memo           jsonb not null,
    created_at     timestamptz not null default clock_timestamp(),
    answer         jsonb,
    answered_at    timestamptz,
    adopted        jsonb,
    finished_since timestamptz,
    settlement     text,
    -- Set on a write that did not end well, once its resource is known to be whole again.
    superseded     boolean not null default false,

    constraint answers_have_a_time check ((answer is null) = (answered_at is null)),
    constraint settlements_are_known
        check (settlement in ('succeeded', 'failed', 'declined', 'not_applied', 'abandoned')),
    constraint successes_were_seen_to_start
        check (settlement <> 'succeeded' or adopted is not null or coalesce(answer ? 'accepted', false))
);

create unique index one_open_intent_per_upgrade on intents (upgrade_id) where settlement is null;
create index intents_by_upgrade on intents (upgrade_id, created_at);

create table jobs (
    kind         text not null,
    subject      uuid not null,
    -- Jobs that are slow together, such as one account's. No lane gets all of a replica's workers.
    lane         text not null,
    -- The trace of the request that made the job, which its passes continue.
    traceparent  text,
    -- Null while only a wake-up can make the job due.
    due_at       timestamptz default now(),
    leased_until timestamptz,
    -- Raised by every claim. A worker's writes name the epoch that it claimed.
    epoch        bigint not null default 0,
    -- Set by a wake-up during a pass, so that the pass's own choice of due time cannot hide it.
    woken        boolean not null default false,

    primary key (kind, subject),
    constraint leases_come_from_claims check (leased_until is null or epoch > 0)
);

create index jobs_by_due_time on jobs (due_at);

create table events (
    id         bigint primary key generated always as identity,
    -- The event's place in the trail, given after it commits. See publish_events.
    position   bigint unique,
    type       text not null,
    at         timestamptz not null default clock_timestamp(),
    actor      jsonb not null,
    cluster_id uuid references clusters,
    upgrade_id uuid references upgrades,
    message    text not null,
    data       jsonb not null,

    constraint upgrade_events_name_their_cluster check (upgrade_id is null or cluster_id is not null)
);

create index events_unpublished on events (id) where position is null;
create index events_by_age on events using brin (at);
create index events_by_cluster on events (cluster_id, position);
create index events_by_upgrade on events (upgrade_id, position);

create sequence event_positions;

-- Ids are taken in one order and committed in another, so a reader that resumed from an id would
-- lose events. Positions are given only to committed rows, by one caller at a time, and so they
-- become visible in order.
create function publish_events() returns void language plpgsql as $$
begin
    if exists (select from events where position is null) then
        perform pg_advisory_xact_lock(hashtext('kratchet.publish_events'));
        update events set position = numbered.position
        from (select id, nextval('event_positions') as position
              from (select id from events where position is null order by id) as pending) as numbered
        where events.id = numbered.id;
    end if;
end
$$;

create table idempotency_keys (
    caller       text not null,
    path         text not null,
    key          text not null,
    request_hash bytea not null,
    resource     text not null,
    created_at   timestamptz not null default now(),

    primary key (caller, path, key)
);

-- Calls to vendors, counted across replicas. Losing these rows in a crash costs one extra burst.
create unlogged table quotas (
    name       text primary key,
    -- When the calls that have been granted will all have been earned.
    free_at    timestamptz not null,
    -- From the vendor's Retry-After.
    held_until timestamptz
);
