//! Mail over SMTP.

use itertools::Itertools;
use tokio::net::TcpListener;

use crate::support::site::SIMULATED;
use crate::support::smtp::Smtp;
use crate::support::*;

#[tokio::test]
#[ignore = "needs mailpit"]
async fn mail_goes_by_starttls_and_only_with_the_right_password() {
    let (folder, port, web) = (process::scratch_folder(), process::free_port(), process::free_port());
    tls::make_certificates(folder.path());
    let options = format!(
        "--disable-version-check --quiet --smtp-disable-rdns --smtp 127.0.0.1:{port} --listen 127.0.0.1:{web} --database mail.db \
         --smtp-require-starttls --smtp-tls-cert server.pem --smtp-tls-key server.key"
    );
    let mut mailpit = std::process::Command::new("mailpit");
    mailpit.current_dir(&folder).args(options.split(' ')).env("MP_SMTP_AUTH", "berth:right");
    let (_mailpit, site) = (process::Process::listening_on(&mut mailpit, web).await, Site::real("").await);
    let portal = |password| {
        let settings = format!(
            "[mail]\nurl = 'smtp://berth:{password}@127.0.0.1:{port}?tls=required'\nfrom = 'berth@example.edu'"
        );
        site.process(&settings, Some(&folder.path().join("ca.pem")))
    };
    site.admin.post("/users/carol/invite", json!({})).await.ok();
    let refused = portal("wrong");
    eventually_at(&site.admin, "/mail", |mail| {
        mail["items"][0]["error"].as_str().is_some_and(|error| error.contains("535"))
    })
    .await;
    drop(refused);

    let (_portal, inbox) = (portal("right"), Client::anonymous(&format!("http://127.0.0.1:{web}")));
    site.admin.post("/mail/retry", json!({})).await.ok();
    eventually("it has arrived", async || {
        let all: Value = inbox.call(reqwest::Method::GET, "/messages").send().await.unwrap().json().await.unwrap();
        all["messages"][0]["To"][0]["Address"] == "carol@example.edu"
    })
    .await;
}

#[tokio::test]
#[ignore = "needs aiosmtpd"]
async fn mail_that_met_a_hanging_server_arrives_later_once_and_threaded() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = silent.local_addr().unwrap().port();
    let mut site = Site::lab_with(&(smtp::settings(port) + SIMULATED)).await;
    site.start_workers().await;
    let id = site.student.file(with(reservation(1), json!({"reason": "Größe <b>\r\nBcc: x@example.edu"}))).await;
    let _hanging = silent.accept().await.unwrap();
    drop(silent);
    site.approve(id).await;

    let server = Smtp::start(port).await;
    eventually("all four have arrived", async || server.received().len() >= 4).await;
    let received = server.received();
    let line = |mail: &mail_parser::Message| {
        format!(
            "{} {}",
            str::from_utf8(mail.headers().get("X-RcptTo").unwrap().raw_value()).unwrap().trim(),
            mail.subject().unwrap()
        )
    };
    assert_eq!(
        received.iter().map(line).sorted().collect_vec(),
        [
            "ada@example.edu Please decide: 1 node in gpu for students (#1)",
            "carol@example.edu Approved: 1 node in gpu for students (#1)",
            "carol@example.edu Awaiting admin: 1 node in gpu for students (#1)",
            "otto@example.edu Please decide: 1 node in gpu for students (#1)",
        ]
    );
    for mail in &received {
        let (text, html) = (mail.body_text(0).unwrap(), mail.body_html(0).unwrap());
        assert!([&text, &html].iter().all(|part| part.matches(&format!("{}/requests/1", site.url)).count() == 1));
        assert!(
            (text.contains("> Größe <b>") || text.contains("--reservation=berth-1")) && !html.contains("<b>"),
            "{text}"
        );
        let invitation = mail.attachments().next().map(|file| {
            (file.content_type().unwrap().attribute("method"), file.text().unwrap().contains("UID:berth-1@"))
        });
        assert_eq!(invitation, mail.subject().unwrap().starts_with("Approved").then_some((Some("REQUEST"), true)));
        assert_eq!(mail.references().unwrap().first(), Some("berth.request.1@example.edu"));
    }
}
