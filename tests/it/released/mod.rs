//! Compatibility with each release: its API keeps working, its data can be read and its upgrades
//! resume. Each release has a folder in `tests/releases`, which `scripts/record-release` makes.

mod api;
mod database;
mod library;
mod scene;

use std::{fs, path::PathBuf};

use crate::rig::Value;

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

fn releases() -> Vec<PathBuf> {
    let all: Vec<_> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty());
    all
}

fn json_in(file: PathBuf) -> Value {
    serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap()
}
