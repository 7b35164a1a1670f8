//! The promises, under crashes and faults. The real engine runs here pass by pass, on a clock and a
//! simulator that move only when told to.

mod crashes;
mod episodes;
mod random;
mod rollouts;
mod run;
mod schedule;
mod seeds;
pub mod stepper;
