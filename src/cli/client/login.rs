//! The portal's address and the token, kept in a file that only their owner can read.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::portal::{Portal, Refusal};
use super::text::{print, word};

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub url: Url,
    pub token: String,
}

fn folder() -> anyhow::Result<PathBuf> {
    Ok(directories::BaseDirs::new().context("you have no home folder")?.config_dir().join("berth"))
}

fn file() -> anyhow::Result<PathBuf> {
    Ok(folder()?.join("login.json"))
}

fn stored() -> anyhow::Result<Login> {
    let path = file()?;
    ensure!(path.exists(), Refusal::not_signed_in());
    serde_json::from_slice(&std::fs::read(&path)?)
        .with_context(|| format!("{} is damaged. Run `berth login URL`", path.display()))
}

/// The variables go together, so that a stored token is never sent to another portal.
pub fn load() -> anyhow::Result<Login> {
    match ["BERTH_URL", "BERTH_TOKEN"].map(|name| std::env::var(name).ok()) {
        [Some(url), Some(token)] => Ok(Login { url: url.parse().context("BERTH_URL is no address")?, token }),
        [None, None] => stored(),
        _ => anyhow::bail!("set both BERTH_URL and BERTH_TOKEN, or neither"),
    }
}

pub async fn login(url: Url) -> anyhow::Result<()> {
    let account = Portal::new(Login { url: url.clone(), token: String::new() })?.link("/account");
    let token = match std::io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("Make a token at {account}, and paste it here: "))?,
        false => std::io::read_to_string(std::io::stdin())?,
    };
    let login = Login { url, token: token.trim().into() };
    let me = Portal::new(login.clone())?.get("/me").await?;
    std::fs::create_dir_all(folder()?)?;
    let mut new = tempfile::NamedTempFile::new_in(folder()?)?;
    new.write_all(&serde_json::to_vec(&login)?)?;
    new.persist(file()?)?;
    print(&format!("Signed in as {}.", word(&me["login"])))
}

pub async fn logout() -> anyhow::Result<()> {
    let portal = Portal::new(stored()?)?;
    std::fs::remove_file(file()?)?;
    let revoke = async {
        let own = format!("/tokens/{}", portal.get("/me").await?["token"]["id"]);
        portal.finish(portal.start(reqwest::Method::DELETE, &own)).await
    };
    revoke.await.context("the token is forgotten here, but is not revoked. Do that on your account page")?;
    print("Signed out.")
}
