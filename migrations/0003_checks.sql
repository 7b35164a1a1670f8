alter table upgrades
    add column checks  jsonb not null default '[]',
    add column waivers jsonb not null default '[]';

-- For clusters whose vendor gives no way in, or gives too wide a one.
create table kubeconfigs (
    cluster_id uuid primary key references clusters,
    server     text not null,
    sealed     bytea not null,
    key_id     text not null,
    updated_at timestamptz not null default now()
);

-- The resource's generation when its nodes last contradicted the vendor; null once they agree.
alter table intents add column disputed jsonb;
