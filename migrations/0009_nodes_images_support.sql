-- An older release cannot read a version block that names an image, and would not wait for the
-- nodes outside a cluster's pools.
create or replace function required_migration() returns bigint immutable language sql return 9;

alter table clusters
    -- Both are null unless the cluster is enrolled in its vendor's paid extended support.
    add column standard_support_ends date,
    add column extended_support_ends date,
    -- What the last look inside the cluster showed of the nodes outside its pools.
    add column outside_nodes jsonb;

alter table upgrades add column outside_nodes jsonb;

-- An EKS cluster is enrolled unless AWS is set to upgrade it instead. What was stored for other
-- vendors does not show an enrolment, so they get theirs at their next refresh.
update clusters
set standard_support_ends = support_ends,
    extended_support_ends = (vendor_support ->> 'extended_until')::date,
    vendor_support = vendor_support || jsonb_build_object('enrolment', jsonb_build_object(
        'standard_ends', support_ends, 'ends', vendor_support -> 'extended_until'))
where vendor = 'eks' and not observed @> '{"auto_upgrades": true}'
  and vendor_support ->> 'extended_until' is not null
  and vendor_support ->> 'minor' = observed #>> '{control_plane,version}';

create function support_status(ends date, standard date, extended date, today date) returns text
    immutable language sql return
    case when ends is null then 'unknown'
         when today <= coalesce(standard, ends) then 'standard'
         when today <= extended then 'extended'
         else 'none' end;

-- The last day of the kind of support that a cluster has today, or had last. A cluster with no
-- dates sorts after all others.
create function support_lasts_until(ends date, standard date, extended date, today date) returns date
    immutable language sql return
    coalesce(case when today <= standard then standard else extended end, ends, '9999-12-31');

-- Whether a pool, the old nodes of a half-upgraded pool, or a node outside the pools has this image
-- type or release. An AKS release such as 202604.13.0 ends the name of each image in it.
create function runs_image(observed jsonb, conditions jsonb, outside_nodes jsonb, image text) returns boolean
    immutable language sql return
    exists (select
            from jsonb_array_elements_text(
                     jsonb_path_query_array(observed, '$.pools[*].image_type')
                     || jsonb_path_query_array(observed, '$.pools[*].image_release')
                     || jsonb_path_query_array(conditions, '$[*].old_images[*]')
                     || jsonb_path_query_array(coalesce(outside_nodes, '{}'), '$.groups[*].images[*]')) as running
            where lower(image) in (lower(running), split_part(running, '-', -1)));
