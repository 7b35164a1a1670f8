-- An older release would store members without their names, and would start a rollout whose members
-- are still being copied.
create or replace function required_migration() returns bigint immutable language sql return 12;

-- All at once, so that a wait for a running replica comes before the work and not after it.
do $$ begin lock table clusters, upgrades, members, plan_members, intents, events; end $$;

alter table members
    -- The cluster's name, which never changes.
    add column name   text,
    -- The member's state once its upgrade has ended, as the rollout's next pass has stored it.
    add column result text;

update members m
set name = (select name from clusters where id = m.cluster_id),
    result = (select member_state(m.phase, u) from upgrades u where id = m.upgrade_id and outcome is not null);

alter table members
    alter column name set not null,
    -- As much of the member's state as can be told without its upgrade.
    add column standing text not null generated always as (
        case when phase = 'arrived' then 'succeeded'
             when phase in ('parked', 'started') then coalesce(result, phase)
             else phase end) stored;

drop index members_without_a_result;
-- Every row meets the condition, which keeps these two from the queries that do not repeat it. While
-- the table is small, Postgres would choose them over the primary key, and cache that plan.
create index members_by_name on members (rollout_id, name) where name > '';
create index members_by_standing on members (rollout_id, stage, standing, name) where name > '';

-- The state of every member with this standing, except those in `exceptional_members`.
create function usual_state(standing text) returns text immutable language sql return
    case standing when 'started' then 'running' when 'parked' then 'pending' when 'unplanned' then 'pending'
                  else standing end;

-- Upgrades whose end their rollout has yet to store. An upgrade cannot store it on the member itself,
-- because members change only under their rollout's lock, which comes earlier in the lock order.
create table ended_upgrades (
    rollout_id uuid not null,
    upgrade_id uuid not null,

    primary key (rollout_id, upgrade_id)
);

insert into ended_upgrades
select rollout_id, upgrade_id from members m join rollouts r on r.id = rollout_id
where r.outcome is null and result is not null and after is null;

create function note_ended_upgrade() returns trigger language plpgsql as $$
begin
    insert into ended_upgrades values (new.rollout_id, new.id) on conflict do nothing;
    return null;
end
$$;

create trigger note_end after insert or update of outcome on upgrades
    for each row when (new.rollout_id is not null and new.outcome is not null) execute function note_ended_upgrade();

create index upgrades_not_running on upgrades (rollout_id)
    where rollout_id is not null and state in ('queued', 'waiting', 'paused', 'needs_attention');

-- The members whose state has to be read from their upgrade. They are few while all goes well, so a
-- rollout can be counted without reading its running members.
create view exceptional_members as
    select it.rollout_id, m.cluster_id, m.stage, m.standing, m.state
    from (select rollout_id, id from upgrades
          where rollout_id is not null and state in ('queued', 'waiting', 'paused', 'needs_attention')
          union all
          select rollout_id, upgrade_id from ended_upgrades) it,
         lateral (select m.cluster_id, stage, standing, member_state(phase, u) as state
                  from members m join upgrades u on u.id = it.id
                  where m.upgrade_id = it.id and standing in ('parked', 'started') offset 0) m;

-- A rollout gets these rows when it is accepted, so they include the members yet to be copied.
create table member_counts (
    rollout_id uuid not null references rollouts,
    stage      integer not null,
    standing   text not null,
    members    bigint not null,

    primary key (rollout_id, stage, standing)
) with (fillfactor = 50);

insert into member_counts select rollout_id, stage, standing, count(*) from members group by 1, 2, 3;

create function recount_members() returns trigger language plpgsql as $$
begin
    insert into member_counts as counted
    select rollout_id, stage, standing, sum(change)
    from (select rollout_id, stage, standing, 1 as change from as_changed
          union all
          select rollout_id, stage, standing, -1 from as_before) changes
    group by 1, 2, 3 having sum(change) <> 0
    on conflict (rollout_id, stage, standing) do update set members = counted.members + excluded.members;
    return null;
end
$$;

create trigger recount after update on members
    referencing old table as as_before new table as as_changed execute function recount_members();

-- Rollouts whose members are still being copied from their plan, in order of name.
create table member_copies (
    rollout_id uuid primary key references rollouts,
    plan_id    uuid not null,
    copied_to  text not null default ''
);

alter table plan_members
    -- Null until the member has been planned, unless a retry has brought one.
    alter column before drop not null,
    -- A cluster's row is never deleted, and checking this would lock every member's.
    drop constraint plan_members_cluster_id_fkey;

drop index plan_members_by_name;
create index plan_members_by_name on plan_members (plan_id, name) where name > '';
drop index unplanned_by_plan;
drop index unplanned_by_account;
create index unplanned_by_plan on plan_members (plan_id) where phase = 'unplanned' and name > '';
create index unplanned_by_account on plan_members (account, place) where phase = 'unplanned' and name > '';

create index events_of_whole_rollouts on events (rollout_id, position)
    where rollout_id is not null and cluster_id is null;

-- The fleet's summary. A change to a cluster appends rows, so that no two changes wait for each other,
-- and the replicas fold those into one for each kind of cluster.
create table cluster_counts (
    vendor                text not null,
    minor                 text,
    drift                 text,
    status                text not null,
    support_ends          date,
    standard_support_ends date,
    extended_support_ends date,
    auto_upgrades         boolean not null,
    is_half_upgraded      boolean not null,
    clusters              bigint not null,
    is_folded             boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

create function counted_as(c clusters, change integer)
    returns table (vendor text, minor text, drift text, status text, support_ends date, standard_support_ends date,
                   extended_support_ends date, auto_upgrades boolean, is_half_upgraded boolean, clusters bigint)
    immutable language sql
begin atomic
    select c.vendor, substring(c.observed #>> '{control_plane,version}' from '\d+\.\d+'), c.drift,
           shown_status(c.status, c.conditions), c.support_ends, c.standard_support_ends, c.extended_support_ends,
           c.observed @> '{"auto_upgrades": true}', c.conditions @> '[{"code": "half_upgraded"}]', change::bigint
    where c.id is not null and c.forgotten_at is null;
end;

insert into cluster_counts select it.* from clusters c, counted_as(c, 1) it;

create function recount_cluster() returns trigger language plpgsql as $$
begin
    insert into cluster_counts select * from counted_as(old, -1) union all select * from counted_as(new, 1);
    return null;
end
$$;

create trigger count_new after insert on clusters for each row execute function recount_cluster();
create trigger recount after update on clusters for each row
    when ((old.observed, old.drift, old.status, old.conditions, old.forgotten_at,
           old.support_ends, old.standard_support_ends, old.extended_support_ends)
          is distinct from
          (new.observed, new.drift, new.status, new.conditions, new.forgotten_at,
           new.support_ends, new.standard_support_ends, new.extended_support_ends))
    execute function recount_cluster();

-- `Lineage`: what decides whether an upgrade can be taken back, beside its own steps. Every read of an
-- upgrade calls this. It is in PL/pgSQL because Postgres plans an SQL function again for each query.
drop function lineage;
create function lineage(upgrade uuid, cluster uuid, retried uuid, account text) returns jsonb
    stable language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
declare
    allows_rollback boolean;
    has_later       boolean;
    earlier_steps   jsonb := '[]';
    successor       jsonb;
begin
    select exists (select from accounts where name = account and allow_rollback),
           exists (select from upgrades where cluster_id = cluster and id > upgrade)
    into allows_rollback, has_later;
    if retried is not null then
        with recursive tries as (
            select id, retry_of, steps from upgrades where id = retried
            union all select p.id, p.retry_of, p.steps from upgrades p join tries on p.id = tries.retry_of)
        select coalesce(jsonb_agg(step order by id, place), '[]') into earlier_steps
        from tries, jsonb_array_elements(steps) with ordinality as it (step, place);
    end if;
    if has_later then
        select jsonb_build_object(case when l.rollback_of is not null then 'rollback'
                                       when l.retry_of = upgrade then 'retry' else 'upgrade' end, l.id)
        into successor
        from upgrades l
        where l.cluster_id = cluster and l.id > upgrade and case
            when l.rollback_of is not null then l.rollback_of = upgrade and coalesce(l.outcome, 'succeeded') = 'succeeded'
            when l.retry_of = upgrade then true
            -- Any other upgrade counts if it has written, and has been neither retried nor taken back.
            else (l.retry_of is not null or l.steps @? '$[*] ? (@.started_at != null && !exists(@.was_declined)
                                                                && @.step.kind != "pace" && @.step.kind != "restore_pace")')
                 and not exists (select from upgrades n
                                 where n.cluster_id = l.cluster_id and n.id > l.id
                                   and (n.retry_of = l.id or n.rollback_of = l.id and n.outcome = 'succeeded')) end
        order by l.id limit 1;
    end if;
    return jsonb_build_object('allows_rollback', allows_rollback, 'earlier_steps', earlier_steps, 'successor', successor);
end
$$;

create index intents_unanswered on intents (created_at) where answer is null;

-- One row at a time. A join would be planned from how many events had no position at the last ANALYZE,
-- and after a burst it would scan the whole log to number a single event.
create or replace function publish_events() returns void language plpgsql set enable_seqscan = off as $$
declare
    pending bigint;
begin
    if exists (select from events where position is null) then
        perform pg_advisory_xact_lock(hashtext('kratchet.publish_events'));
        for pending in select id from events where position is null order by id loop
            update events set position = nextval('event_positions') where id = pending;
        end loop;
    end if;
end
$$;

-- No index covers these columns, so the planner has little use for their statistics. During a large
-- rollout Postgres analyses these tables about once a minute, and they would be two thirds of that work.
alter table clusters alter observed set statistics 0, alter vendor_support set statistics 0,
    alter maintenance set statistics 0, alter labels set statistics 0, alter tags set statistics 0;
alter table upgrades alter goal set statistics 0, alter steps set statistics 0, alter checks set statistics 0,
    alter warnings set statistics 0, alter requested_by set statistics 0;
alter table intents alter step set statistics 0, alter memo set statistics 0, alter before set statistics 0,
    alter after set statistics 0;
alter table events alter actor set statistics 0, alter message set statistics 0, alter data set statistics 0;
