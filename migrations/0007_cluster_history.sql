alter table intents
    -- Null for work that was found at the vendor after a restore, whose own intent was lost.
    alter column upgrade_id drop not null,
    -- For such work: the cluster's vendor and identity, joined by a slash.
    add column found_on      text,
    -- Set on a write that was given up before the vendor said how it ended. It holds its cluster
    -- until its work shows.
    add column is_unsettled  boolean not null default false,
    -- The cluster as it was read when the write's result was confirmed, and when that was.
    add column after         jsonb,
    add column after_at      timestamptz,
    add constraint intents_belong_somewhere check ((upgrade_id is null) <> (found_on is null));

create index intents_found_on on intents (found_on) where found_on is not null;

update intents i set is_unsettled = true
from upgrades u
where u.id = i.upgrade_id and u.error ->> 'code' = 'given_up' and i.settlement = 'abandoned' and not i.superseded;

alter table clusters
    -- From `Condition::of`. A cluster that is stored already gets its own when it is next read.
    add column conditions jsonb not null default '[]',
    -- Set from a restore until the cluster has been compared with what the vendor shows.
    add column unreviewed jsonb;

-- `Cluster::status` is the same rule.
create function shown_status(status text, conditions jsonb) returns text immutable language sql return
    case when status = 'ready' and conditions @> '[{"code": "half_upgraded"}]' then 'half_upgraded' else status end;

create index clusters_unreviewed on clusters (identity) where unreviewed is not null;

-- One row, which every replica writes every few seconds. It shows whether this is still the
-- database that they last wrote to.
create table heartbeat (
    is_only_row boolean primary key default true constraint heartbeat_has_one_row check (is_only_row),
    at          timestamptz,
    -- The transaction that wrote the row. It equals the row's own xmin unless the row was copied,
    -- as by pg_dump and a restore.
    written_by  xid,
    -- When the private Postgres's files were created. A copy of the data folder has a later time.
    files_since text,
    -- When the clusters were last marked for review.
    marked_at   timestamptz
);

insert into heartbeat default values;
