//! All of a simulator's state, behind one lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use super::{
    Pace,
    faults::RequestFaults,
    fleet::Fleet,
    ledger::Ledger,
    vendor::{Site, Vendor},
};

pub struct World {
    pub site: Site,
    pub vendors: Vec<Box<dyn Vendor>>,
    pub fleet: Fleet,
    pub ledger: Ledger,
    pub request_faults: RequestFaults,
    /// Cancelled to release the requests that a `hold` fault delays, when the faults are cleared or
    /// the simulator stops.
    pub release: CancellationToken,
    pub stop: CancellationToken,
}

impl World {
    pub fn clear_faults(&mut self) {
        self.request_faults.clear();
        self.fleet.clear_faults();
        std::mem::replace(&mut self.release, self.stop.child_token()).cancel();
    }
}

#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>);

impl SharedWorld {
    pub fn new(
        site: Site,
        vendors: Vec<Box<dyn Vendor>>,
        pace: Pace,
        stop: CancellationToken,
    ) -> SharedWorld {
        SharedWorld(Arc::new(Mutex::new(World {
            site,
            vendors,
            fleet: Fleet::new(pace),
            ledger: Ledger::default(),
            request_faults: RequestFaults::default(),
            release: stop.child_token(),
            stop,
        })))
    }

    /// Locks the state, and first advances the operations that are due.
    pub fn lock(&self) -> MutexGuard<'_, World> {
        let mut world = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        world.fleet.catch_up();
        world
    }
}
