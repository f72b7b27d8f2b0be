//! Waiting reasons, ranks, orders, restrictions and finished jobs on a real Slurm.

use crate::support::slurm::Slurm;
use crate::support::*;

async fn await_seen(client: &Client, id: &str, is_right: impl Fn(&Value) -> bool) -> Value {
    let path = format!("/clusters/main/jobs/{id}");
    eventually(&format!("Berth shows job {id}"), async || client.get(&path).await.status == 200).await;
    eventually_at(client, &path, is_right).await;
    client.get(&path).await.ok()
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn each_reason_gets_its_explanation_and_its_action() {
    reasons(Slurm::start()).await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn each_reason_is_explained_on_slurm_24_11() {
    reasons(Slurm::start_24_11()).await;
}

async fn reasons(slurm: Slurm) {
    let site = slurm.lab().await;
    slurm.run(
        "sacctmgr -i modify user erin set MaxJobs=1; sacctmgr -i add qos capped GrpTRESRunMins=cpu=1
         sacctmgr -i add qos small MaxTRESPerUser=cpu=2
         sacctmgr -i modify user bob set QOS+=capped,small; scontrol create PartitionName=shut Nodes=cpu08 State=DOWN
         scontrol create reservation ReservationName=later StartTime=now+1day Duration=60 Nodes=cpu08 Users=bob",
    );
    site.admin.post("/clusters/main/check", json!({})).await;
    let running = [
        ("carol", "-p gpu -N2 --gres=gpu:rtx_4090:6"),
        ("erin", ""),
        ("alice", "-w cpu[01-07] -N7 --exclusive -t 180"),
    ];
    for (user, options) in running {
        let options = if user == "erin" { "-w cpu08 -t 180 --mem=1G".into() } else { format!("--mem=1G {options}") };
        slurm.await_job(&slurm.submit(user, &options), "RUNNING").await;
    }
    let held = slurm.submit("bob", "--hold");
    let failed = slurm.submit("bob", "--hold");
    let orphan = format!("-d afterok:{failed}");
    let (dependent, none) = (format!("-d afterok:{held}"), Value::Null);
    let correction = json!({"kind": "correction"});
    let cases = [
        ("alice", "-N8 --exclusive -t 60", "Resources", "nodes that it needs are busy", &none),
        (
            "dave",
            "-N2 --exclusive -t 60 --nice=5000",
            "Priority",
            "higher priority",
            &json!({"kind": "boost", "share": "students", "level": "high"}),
        ),
        (
            "dave",
            "-p gpu --gres=gpu:4",
            "AssocGrpGRES",
            "the share students allows 14 GPUs for all its members together. In use: 12 GPUs. It needs 4 GPUs on top of that",
            &json!({"kind": "exception", "share": "students", "scope": "ceiling", "resource": "gpus", "amount": 16}),
        ),
        (
            "erin",
            "-p gpu",
            "AssocMaxJobsLimit",
            "the share public allows 1 running job for each person. In use: 1 running job",
            &none,
        ),
        (
            "bob",
            "-t 8-0",
            "PartitionTimeLimit",
            "more time than the partition cpu allows, which is 7 days",
            &correction,
        ),
        ("bob", "-p shut", "PartitionDown", "stopped the partition shut", &none),
        ("bob", &dependent, "Dependency", "waits for another job: afterok:", &none),
        ("bob", &orphan, "DependencyNeverSatisfied", "It will never start", &correction),
        ("bob", "--hold -J \"$(printf 'a|b\\n7|<i>')\"", "JobHeldUser", "Its owner has put it on hold", &none),
        ("bob", "--begin=now+2days", "BeginTime", "not to start before", &none),
        ("bob", "--reservation=later", "Reservation", "has not begun", &none),
        (
            "bob",
            "-p gpu -q capped -t 10",
            "QOSGrpCPURunMinutesLimit",
            "“QOSGrpCPURunMinutesLimit”, which Berth does not know",
            &none,
        ),
        (
            "bob",
            "-p gpu -q small -c4",
            "QOSMaxCpuPerUserLimit",
            "4 cores, but the QOS small allows 2 cores for each person",
            &correction,
        ),
    ];
    let ids = cases.map(|(user, options, ..)| slurm.submit(user, &format!("--mem=1G {options}")));
    slurm.run(&format!("scancel {failed}"));
    for (id, (_, _, reason, words, action)) in ids.iter().zip(cases) {
        let is_explained = |job: &Value| {
            job["reason"] == reason && job["explanation"].as_str().unwrap().contains(words) && job["action"] == *action
        };
        await_seen(&site.admin, id, is_explained).await;
    }
    assert_eq!(await_seen(&site.admin, &ids[8], |_| true).await["name"], "a|b 7|<i>");

    // Slurm's own backfill is the judge of the hint.
    let long = slurm.submit("dave", "-c4 --mem=1G -t 600 --nice=9000");
    await_seen(&site.admin, &long, |job| {
        job["backfill"].as_str().is_some_and(|hint| hint.starts_with("With a time limit of 2 hours"))
    })
    .await;
    slurm.run(&format!("scontrol update JobId={long} TimeLimit=150"));
    slurm.await_job(&long, "RUNNING").await;

    slurm.run("sacctmgr -i modify user erin set MaxJobs=-1");
    let whole = slurm.submit("erin", "-p gpu --mem=1G --exclusive");
    await_seen(&site.admin, &whole, |job| {
        job["explanation"].as_str().unwrap().starts_with("It asks for 64 cores, but")
    })
    .await;
    slurm.run(&format!("scancel {whole}"));
    let gpu = slurm.submit("erin", "-p gpu --mem=1G --gres=gpu:1");
    await_seen(&site.admin, &gpu, |job| {
        job["explanation"].as_str().unwrap().contains("the share public allows no GPUs") && job["action"] == correction
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn the_previewed_rank_is_the_real_one_and_orders_are_read_back() {
    // With no weight on age or use, nothing but the boost moves a job.
    let slurm = Slurm::start_with("PriorityWeightAge=0\nPriorityWeightFairshare=0");
    let site = slurm.lab().await;
    let blocker = slurm.submit("alice", "-N8 --exclusive");
    slurm.await_job(&blocker, "RUNNING").await;
    let others = [50_000, 30_000, 9000, 5000, 2000].map(|priority| {
        let id = slurm.submit("bob", "-N8");
        slurm.run(&format!("scontrol update JobId={id} SiteFactor={priority}"));
        id
    });
    let (first, second) = (slurm.submit("carol", "-N8"), slurm.submit("carol", "-N8"));
    let rank = |id: &str| slurm.run("squeue -h -t PD -S -p,i -o %i").lines().position(|line| line == id).unwrap() + 1;
    await_seen(&site.student, &second, |job| job["rank"] == 7 && job["factors"]["boost"] == 0).await;

    let id = site.student.file(with(boost(), json!({"ends_at": site.app.today().succ_opt()}))).await;
    let preview = site.admin.page(&format!("/requests/{id}")).await.text("main");
    assert!(
        preview.contains("Rank 6 in cpu now, and 3 after: it passes 3 jobs")
            && preview.contains("Rank 7 in cpu now, and 4 after"),
        "{preview}"
    );
    site.admin.approve(id).await.ok();
    eventually("the jobs have the previewed ranks", async || (rank(&first), rank(&second)) == (3, 4)).await;
    await_seen(&site.student, &first, |job| job["rank"] == 3 && job["factors"]["boost"] == 11_000).await;

    let order = async |client: &Client, id: &str, body: Value| {
        let path = format!("/clusters/main/jobs/{id}/orders");
        assert_eq!(client.post(&path, with(json!({"reason": "A test"}), body)).await.status, 202);
        eventually_at(client, &path, |orders| {
            orders["items"][0]["closed_at"].is_string() && orders["items"][0]["failure"].is_null()
        })
        .await;
    };
    order(&site.student, &first, json!({"action": "lower", "points": 100})).await;
    assert_eq!((rank(&second), rank(&first)), (3, 4));
    order(&site.admin, &others[4], json!({"action": "priority", "points": 900_000})).await;
    assert_eq!(rank(&others[4]), 1);
    await_seen(&site.admin, &others[4], |job| job["factors"]["boost"] == 0 && job["priority"] == 900_000).await;
    order(&site.admin, &second, json!({"action": "hold"})).await;
    assert_eq!(slurm.job(&second), "PENDING JobHeldAdmin");
    await_seen(&site.admin, &second, |job| job["reason"] == "JobHeldAdmin").await;
    order(&site.admin, &second, json!({"action": "release"})).await;
    assert_ne!(slurm.job(&second), "PENDING JobHeldAdmin");

    let array = slurm.submit("dave", "-a 1-4 -N8");
    await_seen(&site.admin, &array, |_| true).await;
    let task = format!("{array}_3");
    order(&site.admin, &task, json!({"action": "hold"})).await;
    await_seen(&site.admin, &task, |job| job["reason"] == "JobHeldAdmin").await;
    await_seen(&site.admin, &array, |job| job["reason"] == "Priority").await;
    order(&site.admin, &task, json!({"action": "release"})).await;
    order(&site.admin, &format!("{array}_2"), json!({"action": "end"})).await;
    assert_eq!(slurm.run("squeue -h -r -u dave -o %K | sort"), "1\n3\n4");
    order(&site.admin, &array, json!({"action": "hold"})).await;
    order(&site.admin, &array, json!({"action": "end"})).await;
    order(&site.admin, &blocker, json!({"action": "end"})).await;
    assert_eq!(slurm.run("squeue -h -u dave,alice -t PD,R"), "");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_restricted_person_cannot_submit_anywhere_until_it_ends() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    slurm.run(
        "sacctmgr -i add account other; sacctmgr -i add user carol account=other MaxSubmitJobs=7 GrpSubmitJobs=50
         sacctmgr -i add qos each MaxSubmitJobsPerUser=50; sacctmgr -i add qos joint GrpSubmitJobs=50; sacctmgr -i modify user carol set QOS+=each,joint",
    );
    let seats = || slurm.run("sacctmgr -nP show assoc where user=carol format=Account,GrpSubmit,MaxSubmit");
    let (before, ways) = (seats(), ["-A students", "-A other", "-A students -q each", "-A other -q joint"]);
    let accepted = || ways.map(|options| slurm.try_submit("carol", &format!("--hold {options}")).is_ok());
    let ends_at = site.app.now() + chrono::TimeDelta::hours(1);
    site.admin.post("/users/carol/restriction", json!({"ends_at": ends_at, "reason": "Misuse"})).await.ok();
    eventually("Slurm has the restriction", async || {
        seats() == "other|0|0\nstudents|0|0" || seats() == "students|0|0\nother|0|0"
    })
    .await;
    eventually("Slurm refuses her", async || slurm.try_submit("carol", "--test-only -q each").is_err()).await;
    assert_eq!(accepted(), [false; 4]);
    slurm.submit("dave", "--hold");

    // The end is brought near, and from then on only the clock lifts it.
    sqlx::query("UPDATE restrictions SET ends_at = now() + interval '4 seconds'").execute(&site.app.db).await.unwrap();
    site.admin.post("/clusters/main/check", json!({})).await;
    eventually("her seats are as before", async || seats() == before).await;
    eventually("she can submit", async || accepted() == [true; 4]).await;
    eventually_at(&site.admin, "/clusters/main", |cluster| cluster["differences"] == json!([])).await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn finished_jobs_are_measured_and_corrected_directives_are_accepted() {
    let slurm = Slurm::start_with("JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1");
    let site = slurm.lab().await;
    slurm
        .attempt("carol", "sbatch -o /dev/null -J 'x|y' -c4 --mem=2G -t 10 --wrap 'timeout 4 sha1sum /dev/zero; true'")
        .unwrap();
    eventually_at(&site.student, "/users/carol/jobs", |jobs| jobs["items"][0]["job"]["name"] == "x|y").await;
    let used = &site.student.get("/users/carol/jobs").await.ok()["items"][0]["percent_used"];
    assert!(
        ["cpu", "memory", "time"]
            .iter()
            .all(|part| used[part].as_f64().is_some_and(|percent| percent > 0.0 && percent < 40.0)),
        "{used}"
    );
    assert_eq!(site.admin.get("/reports/use").await.ok()["items"][0]["group"], "Lab");

    let script = "#!/bin/sh\n#SBATCH -A staff -t 9-0 --mem=400G\n#SBATCH --gres=gpu:a100:2 -a 1-3\nsleep 1\n";
    let submit = |text: &str| slurm.attempt("carol", &format!("printf '%s' '{text}' | sbatch --test-only"));
    assert!(submit(script).is_err());
    let verdict = site.student.post("/clusters/main/job-check", json!({"script": script})).await.ok();
    let directives: Vec<String> = serde_json::from_value(verdict["directives"].clone()).unwrap();
    submit(&format!("#!/bin/sh\n{}\nsleep 1\n", directives.join("\n"))).unwrap();
}
