-- Each replica rewrites the one row twice a second, to learn whether a commit goes through.
create table write_probe (
    id boolean primary key default true,

    constraint there_is_one_probe check (id)
);

-- The migration that a release must have in order to work with this schema. A later migration that
-- does more than add replaces this with its own number.
create function required_migration() returns bigint immutable language sql return 8;

-- A session says in `kratchet.migration` which migration its release ends at. Version 0.1.0 does
-- not, and is known by its application name. Sessions of other programs give null.
create function session_is_outdated() returns boolean stable language sql return
    coalesce(nullif(current_setting('kratchet.migration', true), '')::bigint,
             case when current_setting('application_name') = 'kratchet' then 5 end)
    < required_migration();

-- The code is one that every release takes for an outage, so that its callers get 503 and try again.
create function refuse_outdated_session() returns trigger language plpgsql as $$
begin
    raise 'a newer release of Kratchet has migrated this database; replace this replica'
        using errcode = 'cannot_connect_now';
end
$$;

-- An outdated replica would ignore the checks and holds that it does not know, and would drop
-- fields from the JSON that it stores again. So it can claim no job, begin no write, and change no
-- upgrade or rollout. It can still record a vendor's answer to a write that was on its way.
create trigger refuse_outdated before update of epoch on jobs
    when (session_is_outdated()) execute function refuse_outdated_session();
create trigger refuse_outdated before insert on intents
    when (session_is_outdated()) execute function refuse_outdated_session();
create trigger refuse_outdated before insert or update of steps on upgrades
    when (session_is_outdated()) execute function refuse_outdated_session();
create trigger refuse_outdated before insert or update on rollouts
    when (session_is_outdated()) execute function refuse_outdated_session();
create trigger refuse_outdated before insert on members
    when (session_is_outdated()) execute function refuse_outdated_session();
