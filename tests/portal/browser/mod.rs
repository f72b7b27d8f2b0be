//! The pages in Chromium, on the simulated cluster.

mod every_page;
mod inspection;
mod redraws;
mod stories;
