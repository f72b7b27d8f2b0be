//! The portal, driven through its real HTTP server and a real PostgreSQL.
//!
//! Tests that need a scheduler, Chromium or another real server are ignored in a plain `cargo test`. `.ci/run` runs them.

mod abilities;
mod access;
mod account;
mod adoption;
mod allocations;
mod amendments;
mod approvers;
mod boosts;
mod calendar;
mod client;
mod clusters;
mod command_line;
mod conduct;
mod conformance;
mod drift;
mod examples;
mod exceptions;
mod icalendar;
mod lost_nodes;
mod mail;
mod members;
mod nesting;
mod operations;
mod overbooking;
mod pages;
mod people;
mod processes;
mod questions;
mod queue;
mod races;
mod real;
mod reports;
mod reservations;
mod roster;
mod series;
mod site_rules;
mod slots;
mod support;
mod tasks;
mod usage;
mod webhooks;
mod workflow;
