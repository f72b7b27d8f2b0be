//! Berth: reservations, boosts and exceptions for shared HPC clusters. `docs/architecture.md` is the map.

pub mod access;
pub mod api;
pub mod app;
pub mod audit;
pub mod capacity;
pub mod cli;
pub mod clock;
pub mod conduct;
pub mod config;
pub mod db;
pub mod demo;
pub mod doctor;
pub mod download;
pub mod error;
pub mod export;
pub mod feeds;
#[cfg(test)]
mod garbling;
pub mod grants;
pub mod http;
pub mod jobs;
pub mod maintenance;
pub mod metrics;
pub mod notify;
pub mod people;
pub mod policy;
pub mod reports;
pub mod requests;
pub mod roster;
pub mod scheduler;
pub mod server;
pub mod shares;
mod uploading;
pub mod values;
pub mod web;
pub mod workers;
