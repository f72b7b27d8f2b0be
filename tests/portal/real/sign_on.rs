//! Signing in by LDAP and by OpenID Connect.

use crate::support::glewlwyd::{self, Provider};
use crate::support::slapd::{PASSWORD, Slapd};
use crate::support::*;

const MAPS: &str = "[[sign_in.map]]\nfrom = 'cn=audit,dc=example,dc=edu'\nsite_role = 'auditor'\n\
                    [[sign_in.map]]\nfrom = 'CN=Lab,dc=example,dc=edu'\ngroup = 'Lab'\nrole = 'supervisor'\n";

fn ldap(url: &str) -> String {
    format!("[sign_in]\nlocal_passwords = false\n[sign_in.ldap]\nurl = '{url}'\nbase = 'dc=example,dc=edu'\n{MAPS}")
}

async fn sign_in(portal: &Client, login: &str, password: &str) -> Reply {
    portal.submit("/sign-in", &[("login", login), ("password", password)]).await
}

#[tokio::test]
#[ignore = "needs slapd"]
async fn ldap_makes_an_account_follows_groups_and_lets_nobody_else_in() {
    let (slapd, site) = (Slapd::start().await, Site::real("").await);
    site.add_groups().await;
    slapd.add_person("fay");
    slapd.add_group("audit", "fay");
    slapd.add_group("lab", "fay");
    let (_process, portal) = site.process(&ldap(&format!("ldap://127.0.0.1:{}", slapd.port)), Some(&slapd.authority()));
    for (login, password) in [("fay", "wrong"), ("fay", ""), ("f*", PASSWORD), ("fay)(uid=*", PASSWORD)] {
        assert!(sign_in(&portal, login, password).await.body.contains("is wrong"), "{login} {password}");
    }
    assert_eq!(site.admin.get("/users/fay").await.status, 404);

    let fay = portal.signed_in_by(&sign_in(&portal, " FAY", PASSWORD).await);
    let known = async || site.admin.get("/users/fay").await.ok();
    let in_lab = async || site.admin.get("/groups/Lab").await.body.contains("fay");
    let made = known().await;
    assert_eq!(
        ["name", "email", "cluster_login", "site_role"].map(|key| made[key].clone()),
        ["Sample fay", "fay@directory.example.edu", "fay", "auditor"]
    );
    assert!(in_lab().await && fay.page("/").await.status == 200);
    slapd.remove("cn=audit");
    slapd.remove("cn=lab");
    sign_in(&portal, "fay", PASSWORD).await.redirect();
    assert_eq!((&known().await["site_role"], in_lab().await), (&json!("user"), false));

    site.admin.patch("/users/fay", json!({"active": false})).await.ok();
    assert_eq!(fay.page("/").await.redirect(), "/sign-in");
    assert!(sign_in(&portal, "fay", PASSWORD).await.body.contains("deactivated"));
}

#[tokio::test]
#[ignore = "needs slapd"]
async fn ldap_needs_a_trusted_certificate_and_a_reused_login_is_another_person() {
    let (slapd, site) = (Slapd::start().await, Site::real("").await);
    slapd.add_person("carol");
    let settings = ldap(&format!("ldaps://127.0.0.1:{}", slapd.tls_port));
    let (_process, doubting) = site.process(&settings, None);
    assert!(sign_in(&doubting, "carol", PASSWORD).await.body.contains("could not check"));

    let (_process, portal) = site.process(&settings, Some(&slapd.authority()));
    sign_in(&portal, "carol", PASSWORD).await.redirect();
    slapd.remove("uid=carol");
    slapd.add_person("carol");
    assert!(sign_in(&portal, "carol", PASSWORD).await.body.contains("belongs to another identity"));
    site.admin.delete("/users/carol/identity").await.ok();
    assert_eq!(site.student.get("/me").await.status, 401);
    berth::people::links::request_reset(&site.app, "carol").await.unwrap();
    assert_eq!(site.take_mail().await, Vec::<String>::new());
    sign_in(&portal, "carol", PASSWORD).await.redirect();
}

#[tokio::test]
#[ignore = "needs slapd"]
async fn a_mapped_role_goes_with_its_mapping_and_a_namesake_gets_no_invited_admin() {
    let (slapd, site) = (Slapd::start().await, Site::real("").await);
    ["fay", "otto"].into_iter().for_each(|login| slapd.add_person(login));
    slapd.add_group("audit", "fay");
    let settings = ldap(&format!("ldaps://127.0.0.1:{}", slapd.tls_port));
    let (_process, portal) = site.process(&settings.replace("= false", "= true"), Some(&slapd.authority()));
    assert!(sign_in(&portal, "otto", PASSWORD).await.body.contains("does not confirm"));
    let fay = portal.signed_in_by(&sign_in(&portal, "fay", PASSWORD).await);
    assert_eq!(site.admin.get("/users/fay").await.ok()["site_role"], "auditor");

    let stricter = settings.replace(MAPS, "").replace("local_passwords = false", "allowed_groups = ['other']");
    let (_process, portal) = site.process(&stricter, Some(&slapd.authority()));
    assert!(sign_in(&portal, "fay", PASSWORD).await.body.contains("none of the groups"));
    assert_eq!(site.admin.get("/users/fay").await.ok()["site_role"], "user");
    assert_eq!(fay.page("/").await.redirect(), "/sign-in");
}

/// To the provider, which gives the address to come back to.
async fn way_back(site: &Site, visitor: &reqwest::Client) -> String {
    let there = Reply::to(visitor.get(format!("{}/sign-in/oidc?next=/requests", site.url))).await;
    assert!(there.redirect().contains("code_challenge_method=S256"));
    Reply::to(visitor.get(format!("{}&g_continue", there.redirect()))).await.header("location").into()
}

#[tokio::test]
#[ignore = "needs glewlwyd"]
async fn openid_knows_people_by_subject_and_never_by_their_address() {
    let provider = Provider::start().await;
    let site = Site::real(&(provider.settings() + "[[sign_in.map]]\nfrom = 'fay'\ngroup = 'Lab'\n")).await;
    site.add_groups().await;
    provider.add_portal(&site.url).await;

    let fay = provider.add_person("fay.sample", "fay", "fay@example.edu").await;
    let back = way_back(&site, &fay).await;
    assert!(Reply::to(glewlwyd::visitor().get(&back)).await.body.contains("not begun in this browser"));
    assert_eq!(Reply::to(fay.get(&back)).await.redirect(), "/requests");
    assert!(Reply::to(fay.get(format!("{}/account", site.url))).await.body.contains("Sample Person"));
    assert!(Reply::to(fay.get(&back)).await.body.contains("not begun in this browser"));
    assert_eq!(site.admin.get("/users/fay").await.ok()["cluster_login"], "fay");
    assert!(site.admin.get("/groups/Lab").await.body.contains("fay"));

    for (username, uid, email, words) in
        [("second.fay", "fay", "fay@example.edu", "another identity"), ("gus", "Carol", "gus@example.edu", "no login")]
    {
        let other = provider.add_person(username, uid, email).await;
        assert!(Reply::to(other.get(way_back(&site, &other).await)).await.body.contains(words), "{username}");
    }
    let hal = provider.add_person("hal", "hal", "ada@example.edu").await;
    Reply::to(hal.get(way_back(&site, &hal).await)).await;
    assert_ne!(Reply::to(hal.get(format!("{}/admin/users", site.url))).await.status, 200);
}
