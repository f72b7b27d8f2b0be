//! How people sign in: with a local password, OpenID Connect or LDAP.

use anyhow::ensure;
use serde::Deserialize;
use url::Url;

use super::Secret;
use crate::access::{GroupRole, SiteRole};
use crate::http::is_private;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignIn {
    pub local_passwords: bool,
    pub oidc: Option<Oidc>,
    pub ldap: Option<Ldap>,
    /// If set, only those in one of these directory groups get in.
    pub allowed_groups: Vec<String>,
    #[serde(rename = "map")]
    pub mappings: Vec<Mapping>,
}

impl Default for SignIn {
    fn default() -> Self {
        Self { local_passwords: true, oidc: None, ldap: None, allowed_groups: Vec::new(), mappings: Vec::new() }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// Exactly as the provider spells it.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Secret,
    /// It has no default, because at many providers people choose their own `preferred_username`.
    pub login_claim: String,
    pub groups_claim: Option<String>,
    pub scopes: Option<Vec<String>>,
    /// What the button calls the provider.
    pub label: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ldap {
    /// With `ldap://`, StartTLS is required.
    pub url: Url,
    pub base: String,
    pub bind_dn: Option<String>,
    pub bind_password: Option<Secret>,
    /// What a person's entry must also match.
    pub filter: Option<String>,
    #[serde(default)]
    pub attributes: LdapAttributes,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LdapAttributes {
    /// One that is never given to anyone else.
    pub id: String,
    pub login: String,
    pub name: String,
    pub email: String,
    pub groups: String,
}

impl Default for LdapAttributes {
    fn default() -> Self {
        let [id, login, name, email, groups] = ["entryUUID", "uid", "cn", "mail", "memberOf"].map(String::from);
        Self { id, login, name, email, groups }
    }
}

/// What being in a directory group gives.
#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub from: String,
    pub site_role: Option<SiteRole>,
    pub group: Option<String>,
    #[serde(default)]
    pub role: GroupRole,
}

impl SignIn {
    fn has_directory(&self) -> bool {
        self.oidc.is_some() || self.ldap.is_some()
    }

    pub fn takes_passwords(&self) -> bool {
        self.local_passwords || self.ldap.is_some()
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.local_passwords || self.has_directory(),
            "with local_passwords off and no oidc or ldap, nobody could sign in"
        );
        if let Some(oidc) = &self.oidc {
            ensure!(oidc.issuer.parse().is_ok_and(|url| is_private(&url)), "oidc.issuer must be an https address");
        }
        let has_groups = self.ldap.is_some() || self.oidc.as_ref().is_none_or(|oidc| oidc.groups_claim.is_some());
        ensure!(
            has_groups || self.mappings.is_empty(),
            "a map needs oidc.groups_claim, which names the claim that lists a person's groups"
        );
        if let Some(ldap) = &self.ldap {
            ensure!(
                matches!(ldap.url.scheme(), "ldap" | "ldaps") && ldap.url.has_host(),
                "ldap.url must be like ldaps://ldap.example.edu"
            );
            ensure!(
                ldap.bind_dn.is_some() == ldap.bind_password.is_some(),
                "ldap.bind_dn and ldap.bind_password go together"
            );
            ensure!(
                ldap.filter.iter().all(|filter| filter.starts_with('(') && ldap3::parse_filter(filter).is_ok()),
                "ldap.filter must be like (objectClass=person)"
            );
        }
        let is_whole = |mapping: &Mapping| mapping.site_role.is_some() || mapping.group.is_some();
        ensure!(self.mappings.iter().all(is_whole), "each [[sign_in.map]] needs a site_role or a group");
        Ok(())
    }
}
