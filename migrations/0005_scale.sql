-- For selectors that few clusters match. Labels seldom change, so nothing is left pending for
-- every search to read through.
create index clusters_by_label on clusters using gin (all_labels jsonb_path_ops) with (fastupdate = off);
-- Forgotten clusters keep their events, and are not in one_cluster_per_name.
create index clusters_by_name on clusters (name);

create index members_without_a_result on members (rollout_id) where after is null and upgrade_id is not null;

-- Free room lets a new version of a row stay on its page, which spares every index.
alter table clusters set (fillfactor = 80);
-- Each pass writes its job twice, so this table is due for a vacuum after a count, not a share.
alter table jobs set (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
