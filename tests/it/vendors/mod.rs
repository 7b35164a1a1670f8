//! What is particular to each vendor. What they share is in `contract`.

mod aks;
mod eks;
mod gke;
mod ovh;
mod tokens;
mod volcengine;
mod vultr;
