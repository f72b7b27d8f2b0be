//! Berth: reservations, boosts and exceptions for shared HPC clusters. `docs/architecture.md` is the map.

pub mod access;
pub mod api;
pub mod app;
pub mod audit;
pub mod capacity;
pub mod cli;
pub mod clock;
pub mod config;
pub mod db;
pub mod demo;
pub mod error;
pub mod grants;
pub mod jobs;
pub mod notify;
pub mod people;
pub mod policy;
pub mod requests;
pub mod scheduler;
pub mod server;
pub mod shares;
pub mod values;
pub mod web;
pub mod workers;
