//! The queue's pages, the job check, and finished jobs.

use berth::scheduler::{Factors, FinishedJob, Job, Measure, Outcome, Wait};
use berth::values::{Amounts, JobId, Resource};
use chrono::TimeDelta;

use crate::support::*;

pub fn job(id: i64, owner: &str, account: &str) -> Job {
    let job = Job::waiting(JobId(id), owner, account, Amounts::from_iter([(Resource::Cores, 4)]));
    Job { partition: "cpu".into(), minutes: Some(600), ..job }
}

fn with_gpus(job: Job, gpus: u64) -> Job {
    Job { size: Amounts::from_iter([(Resource::Gpus, gpus)]), partition: "gpu".into(), ..job }
}

/// It used a quarter of its cores and of its memory.
pub fn finished(id: i64, login: &str, account: &str, ends_at: &str, hours: i64) -> FinishedJob {
    let ends_at = ends_at.parse().unwrap();
    FinishedJob {
        id: JobId(id),
        name: "run".into(),
        login: login.into(),
        account: account.into(),
        qos: "normal".into(),
        outcome: Outcome::Completed,
        starts_at: ends_at - TimeDelta::hours(hours),
        ends_at,
        minutes: Some(hours * 600),
        cores: 8,
        memory_mib: 16_384,
        gpus: 1,
        cpu_seconds: Some(hours as f64 * 7200.0),
        peak_mib: Some(4096),
        gpu_percent: Some(90.0),
    }
}

#[tokio::test]
async fn other_groups_jobs_are_only_counted_and_names_stay_text() {
    let site = Site::lab().await;
    let name = "<script>x</script>\",\\.\\N";
    site.cluster().jobs = vec![
        Job { name: name.into(), ..job(1, "carol", "students") },
        job(2, "alice", "staff"),
        Job { name: "secret".into(), ..job(3, "erin", "public") },
    ];
    site.settle().await;
    let ids = async |client: &Client, query: &str| {
        let found = client.get(&format!("/clusters/main/jobs?{query}")).await.ok();
        assert_eq!(found["partitions"]["cpu"]["waiting"], 3);
        found["items"].as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap().to_owned()).collect::<String>()
    };
    assert_eq!(
        [ids(&site.student, "").await, ids(&site.student, "whose=mine").await, ids(&site.student, "login=erin").await],
        ["12", "1", ""]
    );
    assert_eq!(
        [ids(&site.outsider, "").await, ids(&site.auditor, "").await, ids(&site.admin, "login=erin").await],
        ["3", "123", "3"]
    );
    assert_eq!(site.student.get("/clusters/main/jobs/3").await.status, 404);
    for path in [
        "/queue/jobs/main/3",
        "/queue/check?job=3",
        "/queue/jobs/main/3/end",
        "/queue/history?user=erin",
        "/conduct/dave",
    ] {
        assert_eq!(site.student.page(path).await.status, 404, "{path}");
    }
    assert_eq!(site.student.page("/queue").await.text(".rows .head a"), format!("1 {name}"));

    site.cluster().outage = Some("down".into());
    site.settle().await;
    assert!(site.student.page("/queue").await.text("main").contains("may be out of date"));
    assert_eq!(ids(&site.student, "").await, "12");
}

#[tokio::test]
async fn a_ceiling_leads_to_a_filled_in_exception_and_a_boost_is_said_not_to_help() {
    let site = Site::lab().await;
    let at_limit =
        Job { wait: Wait::Limit(Measure::Amount(Resource::Gpus)), ..with_gpus(job(2, "carol", "students"), 6) };
    site.cluster().jobs = vec![Job { waiting: false, ..with_gpus(job(1, "dave", "students"), 12) }, at_limit];
    site.settle().await;
    let page = site.student.page("/queue/jobs/main/2").await;
    assert!(page.text("#why").contains("A boost would not help"));
    let form = site.student.page(&page.attributes("#why a", "href")[0]).await;
    let filed = site
        .student
        .submit_form(
            "/requests/new/exception",
            &form,
            "main form",
            &[("ends_at", "2027-03-10"), ("reason", "A thesis")],
        )
        .await;
    assert!(filed.redirect().starts_with("/requests/1"));
    assert_eq!(site.student.request(1).await["ceiling"], json!({"gpus": 18}));
    let id = site.student.file(boost()).await;
    assert!(site.admin.page(&format!("/requests/{id}")).await.text("main").contains("would start no job sooner"));
}

#[tokio::test]
async fn a_gap_a_boost_and_a_lingering_allocation_are_pointed_out() {
    let site = Site::lab().await;
    let (now, nodes) = (site.app.now(), site.cluster().nodes.iter().map(|node| node.name.clone()).collect());
    let idle = Job {
        waiting: false,
        is_interactive: true,
        starts_at: Some(now - TimeDelta::hours(9)),
        ..job(3, "dave", "students")
    };
    let large = Job {
        nodes,
        wait: Wait::Resources,
        starts_at: Some(now + TimeDelta::minutes(100)),
        ..job(1, "alice", "staff")
    };
    site.cluster().jobs = vec![large, job(2, "carol", "students"), idle];
    site.cluster().factors.insert(JobId(1), Factors { fair_share: 9000, ..Factors::default() });
    site.settle().await;
    let seen = site.student.get("/clusters/main/jobs/2").await.ok();
    assert!(seen["backfill"].as_str().unwrap().starts_with("With a time limit of 1 hour 29 minutes or less"), "{seen}");
    assert!(seen["advice"].as_str().unwrap().contains("(high) would move it from rank 2 to 1"));
    assert!(
        site.student.get("/clusters/main/jobs/1").await.ok()["advice"]
            .as_str()
            .unwrap()
            .contains("it is next. A boost would not help")
    );
    let lingering = site.student.page("/queue?whose=lingering").await;
    assert_eq!(lingering.attributes(".rows .head a", "href"), ["/queue/jobs/main/3"]);
    assert!(
        site.student
            .page("/queue/priority")
            .await
            .text("main")
            .contains("Large jobs are favoured: one that fills the machine gets 2,000 points")
    );
}

#[tokio::test]
async fn the_job_check_names_each_fault_and_its_corrections_fit() {
    let site = Site::lab().await;
    site.admin
        .patch(
            "/shares/public",
            json!({"members": ["erin", "carol"], "per_member": {"cores": 48, "gpus": 0, "jobs": 10}}),
        )
        .await
        .ok();
    site.cluster().jobs = (1..=3).map(|id| job(id, "erin", "public")).collect();
    site.settle().await;
    let check = async |client: &Client, script: &str| {
        client.post("/clusters/main/job-check", json!({"script": script})).await.ok()
    };
    let (carol, erin) = (&site.student, &site.outsider);
    for (client, script, finding, correction) in [
        (erin, "-A staff", "You are not in the account “staff”. Yours are: public", "--account=public"),
        (
            carol,
            "-A public -p gpu -G 1",
            "the share public allows no GPUs. It fits your account students",
            "--account=students",
        ),
        (erin, "-c 60", "60 cores, but the share public allows 48 cores for each person", "--cpus-per-task=48"),
        (erin, "-a 1-8%2", "In the queue already: 3 jobs", "--array=1-7%2"),
        (erin, "-a 1-6 -c 20", "no cap", "--array=1-6%2"),
        (erin, "--exclusive", "it takes 64 cores", "--time=60"),
        (erin, "-n 60 --mem-per-cpu=1G", "60 cores", "--ntasks=48#SBATCH --mem-per-cpu=1G"),
        (carol, "-A students -n 16 --mem=1T", "1,024 GiB on one node", "--mem=256G"),
        (erin, "--cpu-per-task=4", "You may mean --cpus-per-task", "--time=60"),
        (erin, "--nice=-5 --mem=4G –-mem-per-cpu=1G", "--mem has to go", "60#SBATCH --mem-per-cpu=1G"),
        (erin, "--reservation=nope", "no reservation “nope”", "--time=60"),
        (erin, "-p gpu --gres=gpu:1", "Cut down as above, it asks for no GPU", "--time=60"),
        (carol, "-A students -N2 -n3 -c40", "80 cores on one node", "--ntasks=2"),
        (erin, "-p cpu", "by default", "--time=60"),
        (erin, "-p gpu", "no need of the partition gpu", "--time=60"),
        (erin, "-p nope", "no partition “nope”", "--time=60"),
        (erin, "-t 8-0", "allows 7 days", "--time=7-00:00:00"),
        (carol, "-A students --gres=gpu:1", "cpu, which lacks the GPUs", "--partition=gpu"),
        (carol, "-A students -p gpu --gres=gpu:pro_6000:1", "it can use only 8 of", ""),
        (carol, "-A students -p gpu --gres=gpu:2", "Run it on one GPU first", ""),
        (erin, "-n 2\na &\nb &\nwait", "several programs", ""),
    ] {
        let verdict = check(client, &format!("#SBATCH -t 60\n#SBATCH {script}")).await;
        let directives: Vec<String> = serde_json::from_value(verdict["directives"].clone()).unwrap();
        assert!(
            verdict["findings"].to_string().contains(finding) && directives.concat().contains(correction),
            "{script}: {verdict}"
        );
        if !correction.is_empty() {
            assert_eq!(check(client, &directives.join("\n")).await["findings"], json!([]), "{directives:?}");
        }
    }
    assert_eq!(
        check(erin, "#PBS -l select=1:ncpus=60,walltime=1:00:00").await["directives"][0],
        "#PBS -l select=1:ncpus=48"
    );
    erin.post("/clusters/main/job-check", json!({"script": "x".repeat(100_001)})).await.invalid("script", "100 kB");
    erin.post("/clusters/main/job-check", json!({"script": "#SBATCH -t soon"})).await.invalid("script", "“soon”");
}

#[tokio::test]
async fn a_closed_partition_is_no_fault_of_a_job() {
    let site = Site::lab().await;
    sqlx::raw_sql("UPDATE nodes SET partitions = '{}' WHERE 'gpu' = ANY(partitions); UPDATE clusters SET occupancy = gen_random_uuid()")
        .execute(&site.app.db)
        .await
        .unwrap();
    let verdict =
        site.student.post("/clusters/main/job-check", json!({"script": "#SBATCH -t 5 -p gpu -c 4"})).await.ok();
    assert_eq!(json!([verdict["fits"], verdict["directives"]]), json!([true, []]));
    assert!(verdict["findings"].to_string().contains("no open node"), "{verdict}");
}

#[tokio::test]
async fn finished_jobs_give_hints_and_stand_beside_their_groups_requests() {
    let site = Site::lab().await;
    let elsewhere = FinishedJob { cpu_seconds: Some(0.0), ..finished(2, "carol", "public", "2027-03-01T20:00:00Z", 2) };
    site.cluster().finished = vec![finished(1, "carol", "students", "2027-03-01T21:00:00Z", 2), elsewhere];
    site.travel("2027-03-01T23:00").await;
    let first = &site.student.get("/users/carol/jobs").await.ok()["items"][0];
    assert_eq!(first["percent_used"], json!({"cpu": 25.0, "memory": 25.0, "time": 10.0, "gpu": 90.0}));
    assert_eq!(first["hint"], "3 cores, 5 GiB and 3 hours would have been enough.");
    let id = site.student.file(exception(20)).await;
    let beside = site.supervisor.page(&format!("/requests/{id}")).await.text("#evidence");
    assert!(beside.contains("CPU25%") && beside.contains("1 completed job"), "{beside}");
    let verdict =
        site.student.post("/clusters/main/job-check", json!({"script": "#SBATCH -t 5 -p gpu -G 2"})).await.ok();
    assert_eq!(verdict["findings"], json!([]));
}
