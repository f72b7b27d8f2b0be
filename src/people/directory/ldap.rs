//! Checking a login and a password against LDAP, always over TLS.

use std::time::Duration;

use anyhow::Context;
use ldap3::{LdapConnAsync, LdapConnSettings, Scope, SearchEntry, ldap_escape};

use super::Identity;
use crate::config::Ldap;
use crate::error::Result;

const TIMEOUT: Duration = Duration::from_secs(10);
const INVALID_CREDENTIALS: u32 = 49;

async fn connect(settings: &Ldap) -> anyhow::Result<ldap3::Ldap> {
    crate::http::prepare_tls();
    let options = LdapConnSettings::new().set_starttls(settings.url.scheme() == "ldap");
    let (connection, mut ldap) =
        LdapConnAsync::from_url_with_settings(options, &settings.url).await.context("cannot connect to LDAP")?;
    ldap3::drive!(connection);
    if let Some((dn, password)) = settings.bind_dn.as_ref().zip(settings.bind_password.as_ref()) {
        ldap.simple_bind(dn, password.reveal()).await?.success().context("LDAP refuses bind_dn")?;
    }
    Ok(ldap)
}

async fn in_time<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.context("LDAP does not answer")?
}

/// Connects, and looks for the base.
pub async fn probe(settings: &Ldap) -> anyhow::Result<()> {
    in_time(async {
        let found = connect(settings).await?.search(&settings.base, Scope::Base, "(objectClass=*)", ["1.1"]).await?;
        found.success().map(drop).context("LDAP does not have the base")
    })
    .await
}

/// `None` if the login or the password is wrong.
pub async fn authenticate(settings: &Ldap, login: &str, password: &str) -> Result<Option<Identity>> {
    // To LDAP an empty password is an anonymous bind, which succeeds.
    if login.is_empty() || password.trim_matches('\0').is_empty() {
        return Ok(None);
    }
    in_time(look_up(settings, login, password)).await.map_err(super::unreachable)
}

async fn look_up(settings: &Ldap, login: &str, password: &str) -> anyhow::Result<Option<Identity>> {
    let (mut ldap, names) = (connect(settings).await?, &settings.attributes);
    let filter =
        format!("(&({}={}){})", names.login, ldap_escape(login), settings.filter.as_deref().unwrap_or_default());
    let wanted = [&names.id, &names.login, &names.name, &names.email, &names.groups];
    let (mut found, _) = ldap.search(&settings.base, Scope::Subtree, &filter, wanted).await?.success()?;
    found.retain(|entry| !entry.is_ref() && !entry.is_intermediate());
    let Ok([entry]) = <[_; 1]>::try_from(found) else { return Ok(None) };
    let entry = SearchEntry::construct(entry);
    let bound = ldap.simple_bind(&entry.dn, password).await?;
    _ = ldap.unbind().await;
    if bound.rc == INVALID_CREDENTIALS {
        return Ok(None);
    }
    bound.success()?;

    let all = |name: &str| {
        entry
            .attrs
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, values)| values.clone())
            .unwrap_or_default()
    };
    let binary = entry
        .bin_attrs
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(&names.id))
        .and_then(|(_, values)| values.first().map(hex::encode));
    let subject = binary.or(all(&names.id).first().map(|id| id.escape_default().to_string()));
    Ok(Some(Identity {
        issuer: "ldap".into(),
        subject: subject.with_context(|| format!("the entry has no {}; set sign_in.ldap.attributes.id", names.id))?,
        // Of several, the same one whichever was typed.
        login: all(&names.login).into_iter().next(),
        name: all(&names.name).into_iter().next(),
        email: all(&names.email).into_iter().next(),
        is_email_verified: true,
        groups: all(&names.groups),
    }))
}
