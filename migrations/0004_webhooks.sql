create table webhooks (
    id         uuid primary key default gen_random_uuid(),
    name       text not null unique,
    url        text not null,
    -- Null for every type.
    types      text[] constraint types_are_not_empty check (cardinality(types) > 0),
    sealed     bytea not null,
    key_id     text not null,
    revision   bigint not null default 1,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now()
);

-- The outbox and the delivery log in one. A row is written in its event's transaction.
create table deliveries (
    -- No foreign key: deleting a webhook must never fail a transaction that records an event. A row
    -- that is left behind is not sent, and goes with its event.
    webhook_id uuid not null,
    event_id   bigint not null references events on delete cascade,
    state      text not null default 'pending' check (state in ('pending', 'delivered', 'failed')),
    -- While an attempt is under way, the time at which it counts as lost.
    due_at     timestamptz default now(),
    -- Since it was last queued.
    tries      integer not null default 0,
    attempts   jsonb not null default '[]',

    primary key (webhook_id, event_id),
    constraint only_pending_deliveries_are_due check ((state = 'pending') = (due_at is not null))
);

create index deliveries_due on deliveries (webhook_id, due_at) where due_at is not null;
create index deliveries_by_event on deliveries (event_id);
