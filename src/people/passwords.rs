//! Hashing and checking passwords, off the async threads.

use anyhow::Context;
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::error::{Error, Result};

const SHORTEST: usize = 12;
const LONGEST: usize = 1000;

/// One at a time: each hash takes a core and 19 MiB, and a flood of sign-ins must leave room for the pages.
static HASHING: Semaphore = Semaphore::const_new(1);

/// About five seconds' worth.
const MOST_WAITING: usize = 200;
static WAITING: Semaphore = Semaphore::const_new(MOST_WAITING);

/// For a password that anyone can send.
pub fn place_in_line() -> Result<SemaphorePermit<'static>> {
    WAITING
        .try_acquire()
        .map_err(|_| Error::Throttled("Many people are signing in just now. Try again in a few seconds.".into()))
}

pub fn check(password: &str) -> Result<&str, String> {
    match password.chars().count() {
        ..SHORTEST => Err(format!("Use at least {SHORTEST} characters. A few unrelated words work well.")),
        SHORTEST..=LONGEST => Ok(password),
        _ => Err(format!("Use at most {LONGEST} characters.")),
    }
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await.context("the semaphore is never closed")?;
    // The turn goes with the work, which carries on even if the caller hangs up.
    Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await.context("hashing panicked")?)
}

pub async fn hash(password: &str) -> Result<String> {
    let password = password.to_owned();
    let hash =
        in_turn(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string())).await?;
    Ok(hash.context("cannot hash a password")?)
}

/// Takes as long with no stored hash as with one, so that timing does not tell which logins exist.
pub async fn verify(password: &str, stored: Option<String>) -> Result<bool> {
    let Some(stored) = stored else { return hash(password).await.map(|_| false) };
    let password = password.to_owned();
    in_turn(move || {
        PasswordHash::new(&stored)
            .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
    })
    .await
}
