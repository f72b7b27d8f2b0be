//! Who is told what, and a mail server that hangs.

use tokio::net::TcpListener;

use crate::support::site::SIMULATED;
use crate::support::*;

#[tokio::test]
async fn each_step_mails_each_person_once() {
    let site = Site::lab().await;
    let id = site.student.file(exception(20)).await;
    assert_eq!(site.take_mail().await, ["alice: Please decide", "carol: Awaiting supervisor"]);
    site.it_admin.act(id, "comments", json!({"text": "There is room"})).await.ok();
    assert_eq!(site.take_mail().await, ["alice: Comment", "carol: Comment"]);
    site.supervisor.approve(id).await.ok();
    assert_eq!(site.take_mail().await, ["ada: Please decide", "carol: Supervisor approved", "otto: Please decide"]);
    site.admin.approve(id).await.ok();
    assert_eq!(site.take_mail().await, ["alice: Approved", "bob: Approved", "carol: Approved"]);

    for (time, mail) in [
        ("03-09T23:00", vec![]),
        ("03-10T00:00", vec!["carol: Ends soon"]),
        ("03-10T12:00", vec![]),
        ("03-11", vec!["carol: Ended"]),
    ] {
        site.travel(&format!("2027-{time}")).await;
        assert_eq!(site.take_mail().await, mail, "{time}");
    }
}

#[tokio::test]
async fn a_mail_server_that_hangs_delays_only_the_mail() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut site = Site::lab_with(&(smtp::settings(silent.local_addr().unwrap().port()) + SIMULATED)).await;
    site.start_workers().await;
    site.student.file(boost()).await;
    let _hanging = silent.accept().await.unwrap();

    let id = site.student.file(exception(20)).await;
    site.approve(id).await;
    eventually("it is in force", async || site.student.grant(id).await == "active applied").await;
    let badges = site.admin.page("/admin/mail").await.text(".badge");
    assert!(badges.starts_with("Not sent") && !badges.contains("Sent"), "{badges}");
}

#[tokio::test]
async fn one_bad_address_is_no_outage_and_old_mail_goes() {
    let site = Site::lab().await;
    site.student.file(exception(20)).await;
    let (run, db) = (|sql| sqlx::raw_sql(sql), &site.app.db);
    run("UPDATE outbox SET error = '550 No such mailbox' WHERE email LIKE 'alice@%'").execute(db).await.unwrap();
    assert!(site.admin.page("/").await.text("main").contains("Mail is not going out"));
    run("UPDATE outbox SET sent_at = created_at WHERE error IS NULL").execute(db).await.unwrap();
    assert!(!site.admin.page("/").await.text("main").contains("Mail is not going out"));
    site.travel("2027-05-31").await;
    assert_eq!(site.take_mail().await, ["carol: Lapsed"]);
}

#[tokio::test]
async fn admins_hear_of_a_share_whose_managers_have_all_left() {
    let site = Site::lab().await;
    site.admin.patch("/shares/students", json!({"ends_at": "2027-03-20"})).await.ok();
    for login in ["alice", "bob"] {
        site.admin.patch(&format!("/users/{login}"), json!({"active": false})).await.ok();
    }
    site.travel("2027-03-22").await;
    let mail = site.take_mail().await;
    assert!(mail.iter().any(|mail| mail.starts_with("ada: ")), "{mail:?}");
}
