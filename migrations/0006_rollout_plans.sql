create table rollout_plans (
    id            uuid primary key,
    request       jsonb not null,
    requested_by  jsonb not null,
    -- The clusters that the selector chose and no stage did.
    unmatched     uuid[] not null,
    -- The rollout that was started from it, or that waits for it.
    rollout_id    uuid references rollouts,
    -- For a rollout that waits for it: the plan_hash that was sent with the request.
    expected_hash text,
    -- By vendor, the image releases and add-on versions that its members have been given so far.
    pins          jsonb,
    -- Null until every member is planned.
    summary       jsonb,
    created_at    timestamptz not null,
    expires_at    timestamptz,

    constraint ready_plans_expire check ((summary is null) = (expires_at is null))
);

create index plans_being_made on rollout_plans (requested_by) where summary is null;
create index plans_by_rollout on rollout_plans (rollout_id) where rollout_id is not null;

create table plan_members (
    plan_id    uuid not null references rollout_plans on delete cascade,
    cluster_id uuid not null references clusters,
    name       text not null,
    account    text not null,
    -- Its place among the plan's members in that account. The account's job takes the lowest of
    -- all plans first, so that a small plan does not wait behind a large one.
    place      integer not null,
    stage      integer not null,
    phase      text not null,
    plan       jsonb not null,
    checks     jsonb not null,
    before     jsonb not null,
    -- Set while the vendor's rate limit, or Kratchet's own, keeps it from being read.
    retry_at   timestamptz,
    wait       text,

    primary key (plan_id, cluster_id),
    constraint plan_phases_are_known check (phase in ('unplanned', 'pending', 'arrived', 'blocked'))
);

create index plan_members_by_name on plan_members (plan_id, name);
create index unplanned_by_account on plan_members (account, place) where phase = 'unplanned';
create index unplanned_by_plan on plan_members (plan_id) where phase = 'unplanned';

-- No foreign key: a rollout is kept for good, and its plan is not.
alter table rollouts add column plan_id uuid;

alter table members
    -- Whether it has had a waiver or a new target that its stage's approval was not given for.
    add column is_amended boolean not null default false,
    drop constraint phases_are_known,
    add constraint phases_are_known check (phase in
        ('unplanned', 'pending', 'parked', 'started', 'arrived', 'blocked', 'skipped', 'cancelled'));

alter table upgrades
    add column require_checks    boolean not null default false,
    add column earlier_approvals jsonb not null default '[]';

create or replace function member_state(phase text, u upgrades) returns text immutable language sql return
    case when phase = 'arrived' then 'succeeded'
         when phase = 'unplanned' or (phase = 'parked' and u.outcome is null) then 'pending'
         when phase not in ('parked', 'started') then phase
         -- `Upgrade::fails_when_blocked` is the same rule.
         when u.outcome = 'failed' and u.started_at is null and u.retry_of is null then 'blocked'
         when u.state = 'waiting' and u.wait ->> 'code' = 'rollout_paused' then 'paused'
         else u.state end;

-- An override now passes only the freezes that it was asked for. One that is already stored is
-- bound to those of its names that existed by then.
create function pg_temp.bound(override jsonb, asked_at timestamptz) returns jsonb language sql return
    override || jsonb_build_object('bound_to', (
        select coalesce(jsonb_agg(jsonb_build_object('name', name, 'id', id, 'reason', rule -> 'reason')), '[]')
        from rules where kind = 'freeze' and override -> 'freezes' ? name and created_at <= asked_at));

update rollouts
set upgrade = jsonb_set(upgrade, '{terms,overrides}', pg_temp.bound(upgrade #> '{terms,overrides}', created_at))
where upgrade #> '{terms,overrides}' <> 'null';

update upgrades u
set overrides = pg_temp.bound(overrides, coalesce((select created_at from rollouts where id = u.rollout_id), created_at))
where overrides is not null;

drop function pg_temp.bound;

-- Clusters that a discovery has found and has yet to read, since the account's quota is spent.
create table discovered_clusters (
    account      text not null references accounts on delete cascade,
    vendor_ref   text not null,
    -- Null where the vendor's list has no names, until the cluster's own has been read.
    name         text,
    labels       jsonb not null,
    requested_by jsonb not null,

    primary key (account, vendor_ref)
);
