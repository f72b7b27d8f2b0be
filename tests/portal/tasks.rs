//! What Berth may not do, a person does.

use berth::access::Actor;
use berth::grants::undo;
use berth::values::JobId;

use crate::support::site::SIMULATED;
use crate::support::*;

const UNREADABLE: &str =
    "[[cluster]]\nname = 'main'\nscheduler = 'slurm'\napply = 'manual'\nboost_levels = { high = 5000 }
    [[cluster.nodes]]\nnames = 'gpu[01-02]'\npartition = 'gpu'\neach = { cores = 64, gpus = 4 }";

async fn titles(site: &Site) -> Vec<String> {
    let title = |task: &Value| {
        format!("{}{}", task["title"].as_str().unwrap(), if task["id"].is_null() { ", later" } else { "" })
    };
    site.tasks().await.iter().map(title).collect()
}

async fn confirm_all(site: &Site) {
    for task in site.tasks().await.iter().filter(|task| !task["id"].is_null()) {
        site.admin
            .post(
                &format!("/tasks/{}/done", task["id"]),
                json!({"fingerprint": task["fingerprint"], "note": "Ticket 7"}),
            )
            .await
            .ok();
    }
    site.settle().await;
}

#[tokio::test]
async fn in_manual_mode_a_grant_and_its_take_back_are_tasks_until_berth_reads_them() {
    let manual = SIMULATED.replace("automatic", "manual") + "service_desk = 'desk@example.edu'";
    let site = Site::lab().await.restarted_with(&manual).await;
    site.take_commands();
    let id = site.grant(exception(20)).await;
    assert_eq!(
        titles(&site).await,
        ["Apply “Ceiling of 20 GPUs” in students (#1)", "Take back “Ceiling of 20 GPUs” in students (#1), later"]
    );
    let page = site.admin.page("/requests/1").await;
    assert!(page.attributes("a[href^='mailto:desk@example.edu']", "href")[0].contains("gres%2Fgpu%3D20"));
    assert!(page.text("main").contains("gres/gpu=14"));

    confirm_all(&site).await;
    assert_eq!(site.student.grant(id).await, "active pending", "a word is not enough where Berth can read");
    site.set_gpu_ceiling_by_hand(20);
    site.settle().await;
    assert_eq!(site.student.grant(id).await, "active applied");

    site.travel("2027-03-10T12:00").await;
    site.take_mail().await;
    for (time, mail) in [
        ("11", vec!["ada: To do", "otto: To do"]),
        ("11T23:00", vec![]),
        ("12T00:01", vec!["ada: Overdue", "otto: Overdue"]),
    ] {
        site.travel(&format!("2027-03-{time}")).await;
        assert_eq!(
            (site.take_mail().await, &*site.student.grant(id).await),
            (mail.into_iter().map(String::from).collect(), "ended pending")
        );
    }
    site.set_gpu_ceiling_by_hand(14);
    site.settle().await;
    assert_eq!(
        (&*site.student.grant(id).await, titles(&site).await, site.take_commands()),
        ("ended applied", vec![], vec![])
    );
}

#[tokio::test]
async fn where_berth_cannot_read_it_goes_by_the_admins_recorded_word() {
    let site = Site::lab_with(UNREADABLE).await;
    confirm_all(&site).await;
    assert_eq!(titles(&site).await, [""; 0]);
    site.student.post("/requests", boost()).await.invalid("jobs", "name the jobs");
    let ids = [
        site.grant(exception(20)).await,
        site.grant(with(boost(), json!({"jobs": ["77"]}))).await,
        site.grant(reservation(2)).await,
    ];
    let task = site.tasks().await.remove(0);
    site.admin
        .post(&format!("/tasks/{}/done", task["id"]), json!({"fingerprint": "other"}))
        .await
        .refused(409, "has changed");
    assert_eq!(site.student.grant(ids[0]).await, "active pending");

    confirm_all(&site).await;
    for id in ids {
        let page = site.student.page(&format!("/requests/{id}")).await.text("main");
        assert!(
            page.contains("rests on an admin's word")
                && page.contains("Ticket 7")
                && !page.contains("confirmed that the scheduler"),
            "{page}"
        );
    }
    site.travel("2027-03-11").await;
    let commands: Vec<_> = site
        .tasks()
        .await
        .iter()
        .map(|task| task["commands"][0].as_str().unwrap().rsplit(' ').next().unwrap().to_owned())
        .collect();
    assert_eq!(commands, ["GrpTRES=gres/gpu=14", "SiteFactor=0"]);
    confirm_all(&site).await;
    for id in ids {
        assert_eq!(site.student.grant(id).await, "ended applied");
    }
}

#[tokio::test]
async fn undo_prints_then_takes_back_every_grant_and_nothing_else() {
    let site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    let later = with(exception(30), json!({"starts_at": "2027-03-09"}));
    let ids = [
        site.grant(exception(20)).await,
        site.grant(boost()).await,
        site.grant(reservation(1)).await,
        site.grant(later).await,
    ];
    site.admin.patch("/clusters/main", json!({"paused": true})).await.ok();
    site.admin.patch("/shares/public", json!({"per_member": {"cores": 1}})).await.ok();
    site.take_commands();

    let (console, cluster) = (Actor::console(site.app.zone()), &site.app.clusters[0]);
    let printed = undo::commands(&site.app, &console, cluster).await.unwrap();
    assert_eq!(
        printed,
        [
            "scontrol delete ReservationName=berth-3",
            "scontrol update JobId=1 SiteFactor=0",
            "sacctmgr -i modify account where name=students cluster=main set GrpTRES=gres/gpu=14"
        ]
    );
    assert_eq!((site.take_commands(), &*site.student.grant(ids[0]).await), (vec![], "active applied"));

    let apply = || undo::apply(&site.app, &console, cluster, |_, refusal| assert_eq!(refusal, None));
    assert!(apply().await.unwrap_err().to_string().contains("paused") && site.take_commands().is_empty());
    site.admin.patch("/clusters/main", json!({"paused": false})).await.ok();
    apply().await.unwrap();
    assert_eq!(site.take_commands(), printed);
    site.travel("2027-03-09T12:00").await;
    assert_eq!(site.gpu_ceiling(), Some(14));
    assert_eq!(site.cluster().points[&JobId(1)], 0);
    for id in ids {
        assert_eq!(site.student.grant(id).await, "ended applied");
    }
}
