//! The ways in.

use crate::support::*;

const PASSWORD: &str = "correct horse battery";

async fn sign_in(site: &Site, login: &str, password: &str) -> Reply {
    site.anonymous().submit("/sign-in", &[("login", login), ("password", password)]).await
}

/// Resets carol's password by mail, and gives her new visit.
async fn reset(site: &Site, password: &str) -> Client {
    let visitor = site.anonymous();
    visitor.submit("/password", &[("login", "Carol@Example.edu")]).await.redirect();
    visitor.signed_in_by(&visitor.submit(&site.mailed_link("carol").await, &[("password", password)]).await)
}

#[tokio::test]
async fn an_invitation_works_once_and_opening_it_does_not_spend_it() {
    let site = Site::lab().await;
    site.admin.submit("/admin/invite", &[("login", "Frank"), ("email", "frank@example.edu")]).await.redirect();
    let (link, visitor) = (site.mailed_link("frank").await, site.anonymous());
    assert_eq!(visitor.page(&link).await.status, 200);
    visitor.submit(&link, &[("password", "short")]).await.refused(422, "at least 12");
    let frank = visitor.signed_in_by(&visitor.submit(&link, &[("password", PASSWORD)]).await);
    assert_eq!(frank.page("/").await.text("h1"), "Hello, frank");
    visitor.submit(&link, &[("password", PASSWORD)]).await.refused(403, "used or has expired");
    assert_eq!(sign_in(&site, " FRANK ", PASSWORD).await.redirect(), "/");
}

#[tokio::test]
async fn a_reset_link_expires_and_tells_nobody_who_exists() {
    let site = Site::lab().await;
    let visitor = site.anonymous();
    let ask = async |login| visitor.submit("/password", &[("login", login)]).await.redirect().to_owned();
    assert_eq!(ask("carol").await, ask("nobody").await);
    let link = site.mailed_link("carol").await;
    site.travel("2027-03-01T11:01").await;
    visitor.submit(&link, &[("password", PASSWORD)]).await.refused(403, "expired");
}

#[tokio::test]
async fn a_new_password_and_signing_out_everywhere_end_other_visits() {
    let site = Site::lab().await;
    let laptop = reset(&site, PASSWORD).await;
    assert_eq!((site.student.page("/").await.redirect(), site.student.get("/me").await.status), ("/sign-in", 401));
    let phone = laptop.signed_in_by(&sign_in(&site, "carol", PASSWORD).await);
    assert_eq!(phone.page("/").await.status, 200);
    laptop.submit("/account/sign-out", &[]).await.redirect();
    assert_eq!(phone.page("/").await.redirect(), "/sign-in");
}

#[tokio::test]
async fn guessing_is_throttled_alike_for_real_and_unknown_logins() {
    let site = Site::lab().await;
    reset(&site, PASSWORD).await;
    for login in ["carol", "nobody"] {
        for _ in 0..5 {
            sign_in(&site, login, "a wrong guess").await.refused(422, "login or the password is wrong");
        }
        sign_in(&site, login, PASSWORD).await.refused(429, "Too many wrong passwords");
    }
    site.travel("2027-03-01T09:05").await;
    sign_in(&site, "carol", PASSWORD).await.redirect();
}

#[tokio::test]
async fn signing_in_leads_only_to_this_site() {
    let site = Site::lab().await;
    let carol = reset(&site, PASSWORD).await;
    for (next, reached) in [
        ("/shares", "/shares"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("https://elsewhere.example", "/"),
    ] {
        assert_eq!(
            carol.submit("/sign-in", &[("login", "carol"), ("password", PASSWORD), ("next", next)]).await.redirect(),
            reached
        );
    }
}

#[tokio::test]
async fn a_token_is_shown_once_and_can_be_revoked() {
    let site = Site::lab().await;
    let mut script = site.anonymous();
    let token = site.student.submit("/account/tokens", &[("label", "laptop")]).await.text("[role=status] pre");
    assert!(!site.student.page("/account").await.body.contains(&token));
    script.token = Some(token);
    let id = &script.get("/tokens").await.ok()["items"][1]["id"];
    assert_eq!(site.outsider.delete(&format!("/tokens/{id}")).await.status, 404);
    site.student.submit(&format!("/account/tokens/{id}/revoke"), &[]).await.redirect();
    assert_eq!(script.get("/me").await.status, 401);
}

#[tokio::test]
async fn deactivating_ends_visits_tokens_and_grants_but_not_the_last_admin() {
    let site = Site::lab().await;
    site.grant(exception(20)).await;
    site.admin.patch("/users/carol", json!({"active": false})).await.ok();
    site.settle().await;
    assert_eq!((site.student.get("/me").await.status, site.student.page("/").await.status), (401, 303));
    assert_eq!(site.gpu_ceiling(), Some(14));
    site.admin.patch("/users/otto", json!({"admin": false})).await.ok();
    site.admin.patch("/users/ada", json!({"active": false})).await.refused(422, "last admin");
}
