//! Lets a run decide which calls Kratchet's rate limiter refuses.
//!
//! A real queue fills by the real clock, and calls would sleep in it. Here the queue is always
//! empty, except that one chosen reservation is refused, as if other replicas had just filled it.

use crate::rig::*;

/// Low enough that each call reserves its own rate-limit slot.
pub const RATE_LIMIT: u32 = 20;

const TRIGGER: &str = "
    create table if not exists limiter as select null::int as bookings_left;
    create or replace function limit_bookings() returns trigger language plpgsql as $$
    declare left_now int;
    begin
        new.free_at = now();
        -- A poll or a plan that finds the queue full turns to a share of its own, which is spent too.
        if new.name like '% for %' then
            return null;
        end if;
        update public.limiter set bookings_left = bookings_left - 1 where bookings_left >= 0
            returning bookings_left into left_now;
        return case when left_now = -1 then null else new end;
    end $$;
    create or replace trigger limit_bookings before update of free_at on quotas
        for each row execute function limit_bookings()";

pub async fn install(rig: &Rig) {
    rig.sql(TRIGGER).await;
}

/// Returns whether `work` made enough calls to have the one after `granted` refused.
pub async fn refusing_one(rig: &Rig, granted: u32, work: impl Future<Output = ()>) -> bool {
    rig.sql(&format!("update limiter set bookings_left = {granted}")).await;
    work.await;
    let was_refused = rig.count("limiter where bookings_left < 0").await > 0;
    rig.sql("update limiter set bookings_left = null").await;
    was_refused
}
