//! Which Kubernetes minors the add-ons in a cluster run on: the data, how an add-on is recognised
//! from a workload, and how its version is judged.

mod file;
mod image_reference;
mod judge;
mod recognise;
#[cfg(test)]
mod tests;
mod version;

pub use file::AddonRanges;
pub use image_reference::ImageReference;
pub use judge::{AddonFinding, Severity};
pub use recognise::{Container, InstalledAddon};
