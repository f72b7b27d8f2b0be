//! What guards the portal with no setting made for it.

use reqwest::Method;

use crate::roles::{Fixture, Snapshot, rows};
use crate::support::site::SIMULATED;
use crate::support::*;

#[tokio::test]
async fn no_form_is_taken_from_another_site_and_every_answer_has_the_policy() {
    let fixture = Fixture::new().await;
    let snapshot = Snapshot::take(&fixture.site.app.db).await;
    for row in rows().filter(|row| !row.is_api()) {
        let (_, client) = fixture
            .roles
            .iter()
            .rfind(|(role, _)| *role != 'r' && row.who.contains(*role))
            .unwrap_or(&fixture.roles[0]);
        // A neighbouring host of the campus, and a browser too old to say where it comes from.
        for (header, value) in
            [("sec-fetch-site", "cross-site"), ("sec-fetch-site", "same-site"), ("origin", "https://elsewhere.example")]
        {
            let reply =
                Reply::to(row.request(client, &row.address(&fixture), fixture.fill(row.body)).header(header, value))
                    .await;
            assert!(row.method == Method::GET || reply.status == 403 && reply.body.contains("another site"), "{row:?}");
            let policy = reply.header("content-security-policy");
            assert!(
                policy.starts_with("default-src 'self';") && !policy.contains("unsafe") || policy.ends_with("sandbox"),
                "{row:?}"
            );
            assert_eq!(reply.header("x-content-type-options"), "nosniff");
        }
    }
    assert_eq!(snapshot.restore().await, Vec::<String>::new(), "opening a link spends or changes something");
}

#[tokio::test]
async fn under_https_the_cookie_is_secure_and_links_ignore_the_host_that_a_caller_names() {
    let site = Site::real("url = 'https://berth.example.edu'").await;
    let forged = |method, path: &str| {
        site.anonymous()
            .visit(method, path)
            .header("host", "elsewhere.example")
            .header("x-forwarded-host", "elsewhere.example")
    };
    Reply::to(forged(Method::POST, "/password").form(&[("login", "carol")])).await.redirect();
    let link = site.mailed_link("carol").await;
    let mail = site
        .admin
        .visit(Method::GET, "/admin/mail")
        .header("cookie", format!("__Host-berth_session={}", site.admin.session.as_ref().unwrap()));
    let mail = Reply::to(mail.header("host", "elsewhere.example")).await.body;
    assert!(mail.contains(&format!("https://berth.example.edu{link}")) && !mail.contains("elsewhere"), "{mail}");
    let reply = site.anonymous().submit(&link, &[("password", "correct horse battery")]).await;
    let cookie = reply.header("set-cookie");
    assert!(
        cookie.starts_with("__Host-")
            && ["Secure", "HttpOnly", "SameSite=Lax"].iter().all(|part| cookie.contains(part)),
        "{cookie}"
    );
    assert_eq!(site.admin.page("/").await.redirect(), "/sign-in", "a neighbouring host could plant that cookie");
}

#[tokio::test]
async fn signing_in_answers_alike_whether_or_not_there_is_such_an_account() {
    let site = Site::lab().await;
    site.admin.patch("/users/dave", json!({"active": false})).await.ok();
    let answers = async |login| {
        let wrong = site.anonymous().submit("/sign-in", &[("login", login), ("password", "a wrong guess")]).await;
        let reset = site.anonymous().submit("/password", &[("login", login)]).await;
        (wrong.status, wrong.body.replace(login, ""), reset.redirect().to_owned())
    };
    let unknown = answers("nobody").await;
    assert_eq!([answers("carol").await, answers("dave").await], [unknown.clone(), unknown]);
}

#[tokio::test]
async fn an_attachment_is_a_download_whatever_it_is() {
    let site = Site::lab().await;
    site.student.file(boost()).await;
    site.student.send("/requests/1/attachments?name=a%22%0D%0Ab;.html", "<script>alert(1)</script>").await.ok();
    for reply in [site.admin.page("/requests/1/attachments/1").await, site.admin.get("/requests/1/attachments/1").await]
    {
        assert_eq!(reply.header("content-type"), "application/octet-stream");
        assert_eq!(reply.header("content-disposition"), "attachment; filename*=UTF-8''a%22%20b%3B.html");
    }
}

#[tokio::test]
async fn an_address_is_limited_and_only_a_named_proxy_can_say_whose_it_is() {
    for (proxies, is_believed) in [("", false), ("'192.0.2.9'", false), ("'127.0.0.1', '10.0.0.0/8'", true)] {
        let site =
            Site::simulated(&format!("requests_per_minute = 2\ntrusted_proxies = [{proxies}]\n{SIMULATED}")).await;
        let call =
            async |from: &str| Reply::to(site.student.call(Method::GET, "/me").header("x-forwarded-for", from)).await;
        assert_eq!([call("192.0.2.1").await.status, call("192.0.2.1:4711, 10.1.1.1").await.status], [200, 200]);
        let refused = call("198.51.100.7, 192.0.2.1").await;
        refused.refused(429, "Too many requests have come from your address");
        assert!(refused.header("retry-after").parse::<u32>().unwrap() <= 30);
        assert_eq!(call("192.0.2.2").await.status == 200, is_believed);
    }
}

#[tokio::test]
async fn a_flood_of_sign_ins_is_turned_away_and_pages_are_served_meanwhile() {
    let (site, mut flood) = (Site::lab().await, tokio::task::JoinSet::new());
    for number in 0..900 {
        let visitor = site.outsider.clone();
        flood.spawn(async move {
            visitor.submit("/sign-in", &[("login", &format!("guess{number}")), ("password", "a wrong guess")]).await
        });
    }
    let mut refusals = vec!["Too many requests have come from your address", "Many people are signing in"];
    while !refusals.is_empty() {
        let reply = flood.join_next().await.expect("both limits are met").unwrap();
        refusals.retain(|words| !reply.body.contains(words));
    }
    assert_eq!(site.student.page("/requests").await.status, 200);
    let unanswered = flood.len() - std::iter::from_fn(|| flood.try_join_next()).count();
    assert!(unanswered > 0, "the page waited for the whole flood");
    assert!(flood.join_all().await.iter().all(|reply| [422, 429].contains(&reply.status)));
}
