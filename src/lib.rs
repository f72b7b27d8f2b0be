//! Berth: reservations, boosts and exceptions for shared HPC clusters. `docs/architecture.md` is the map.

pub mod access;
pub mod app;
pub mod audit;
pub mod capacity;
pub mod clock;
pub mod config;
pub mod db;
pub mod error;
pub mod grants;
pub mod jobs;
pub mod notify;
pub mod people;
pub mod policy;
pub mod requests;
pub mod scheduler;
pub mod shares;
pub mod values;
pub mod workers;
