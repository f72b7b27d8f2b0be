//! A running portal with a small lab in it.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard};

use berth::access::Actor;
use berth::app::App;
use berth::clock::Clock;
use berth::config::Config;
use berth::people::{sign_in, tokens, users};
use berth::scheduler::simulated::{Simulated, State};
use berth::scheduler::{self, Job};
use berth::values::time::{self, Edge};
use berth::values::{Amounts, JobId, Resource};
use berth::web::Mode;
use berth::{grants, server, workers};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{Client, database};

const SITE: &str = "[site]\ntime_zone = 'Europe/Berlin'\n";
pub const SIMULATED: &str =
    "[[cluster]]\nname = 'main'\nscheduler = 'slurm'\nbin_dir = '/nonexistent'\napply = 'automatic'\n";

pub const SIMULATED_PBS: &str =
    "[[cluster]]\nname = 'main'\nscheduler = 'pbs'\nbin_dir = '/nonexistent'\napply = 'automatic'\n";

/// Everyone but the two admins and the auditor is a Unix user on the Slurm testbed.
pub struct Site {
    pub app: App,
    pub url: String,
    pub admin: Client,
    pub other_admin: Client,
    pub auditor: Client,
    /// alice, in the share `staff`.
    pub supervisor: Client,
    /// bob, in the share `staff`.
    pub it_admin: Client,
    /// carol, in the share `students` with dave.
    pub student: Client,
    /// erin, in the share `public` of another group.
    pub outsider: Client,
    /// By name. Any other cluster is real.
    simulated: BTreeMap<String, Arc<Simulated>>,
    workers: JoinSet<()>,
}

impl Site {
    /// The lab on a simulated cluster, on Monday 1 March 2027. Nothing runs in the background: call `settle`.
    pub async fn lab() -> Self {
        Self::lab_with(SIMULATED).await
    }

    pub async fn lab_with(settings: &str) -> Self {
        let site = Self::simulated(settings).await;
        site.add_lab().await;
        site.settle().await;
        site
    }

    /// `RULE` begins each rule of `policy`.
    pub async fn lab_under(policy: &str) -> Self {
        Self::lab_with(&format!("{SIMULATED}{}", policy.replace("RULE", "\n[[policy.rule]]\n"))).await
    }

    /// People, but no groups or shares.
    pub async fn simulated(settings: &str) -> Self {
        let (config, clock) = (Config::parse(&format!("{SITE}{settings}")).unwrap(), Clock::default());
        clock.set("2027-03-01T08:00:00Z".parse().unwrap());
        let simulate = |one| Arc::new(Simulated::new(one, clock.clone(), State::with_nodes(8, 4)));
        let clusters = config.clusters.iter().map(|one| (one.name.to_string(), simulate(one))).collect();
        Self::start(database::fresh().await, config, clock, clusters).await
    }

    /// Another portal on the same database and simulated cluster.
    pub async fn restarted_with(&self, settings: &str) -> Self {
        let config = Config::parse(&format!("{SITE}{settings}")).unwrap();
        Self::start(self.app.db.clone(), config, self.app.clock.clone(), self.simulated.clone()).await
    }

    /// `berth serve` on the same database, and a visitor of it. It trusts the certificates of `authority`.
    pub fn process(&self, settings: &str, authority: Option<&std::path::Path>) -> (super::process::Process, Client) {
        let (mut command, file) = (super::process::berth(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, format!("{SITE}{settings}")).unwrap();

        command.arg("serve").env("BERTH_CONFIG", file.path()).env("DATABASE_URL", self.database_url());
        let (process, printed) =
            super::process::Process::portal(command.envs(authority.map(|path| ("SSL_CERT_FILE", path))));
        (process, Client::anonymous(&printed[0]))
    }

    /// People on a real cluster, in real time, with the workers running.
    pub async fn real(settings: &str) -> Self {
        let mut site = Self::idle_on(database::fresh().await, settings).await;
        site.start_workers().await;
        site
    }

    /// The same with no workers.
    pub async fn idle_on(db: sqlx::PgPool, settings: &str) -> Self {
        Self::start(db, Config::parse(&format!("{SITE}{settings}")).unwrap(), Clock::default(), BTreeMap::new()).await
    }

    pub fn database_url(&self) -> String {
        sqlx::ConnectOptions::to_url_lossy(&*self.app.db.connect_options()).into()
    }

    async fn start(
        db: sqlx::PgPool,
        mut config: Config,
        clock: Clock,
        simulated: BTreeMap<String, Arc<Simulated>>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        config.site.url.get_or_insert(url.parse().unwrap());
        let connect = |one: &berth::config::ClusterSettings| {
            simulated.get(&*one.name).map_or_else(|| scheduler::connect(one), |cluster| cluster.clone() as _)
        };
        let app = App::new(db, clock, config, connect).await.unwrap();
        tokio::spawn(server::serve(listener, app.clone(), Mode::Real, std::future::pending()));

        let person = async |login: &str, role: &str| {
            let input = json!({"login": login, "email": format!("{login}@example.edu"), "site_role": role});
            let _there_before =
                users::create(&app, &Actor::console(app.zone()), serde_json::from_value(input).unwrap(), None).await;
            client(&app, &url, login).await
        };
        person("dave", "user").await;
        let site = Self {
            admin: person("ada", "admin").await,
            other_admin: person("otto", "admin").await,
            auditor: person("audrey", "auditor").await,
            supervisor: person("alice", "user").await,
            it_admin: person("bob", "user").await,
            student: person("carol", "user").await,
            outsider: person("erin", "user").await,
            workers: JoinSet::new(),
            app,
            url,
            simulated,
        };
        site.take_mail().await;
        site
    }

    pub async fn add_groups(&self) {
        for group in ["Lab", "Public"] {
            self.admin.post("/groups", json!({"name": group})).await.ok();
        }
        self.admin.put("/groups/Lab/members/alice", json!({"role": "supervisor"})).await.ok();
        self.admin.put("/groups/Lab/members/bob", json!({"role": "it_admin"})).await.ok();
    }

    pub async fn add_lab(&self) {
        self.add_groups().await;
        for share in [
            json!({"name": "staff", "group": "Lab", "members": ["alice", "bob"]}),
            json!({"name": "students", "group": "Lab", "parent": "staff", "members": ["carol", "dave"],
                   "ceiling": {"gpus": 14}, "open_to_managers": true}),
            json!({"name": "public", "group": "Public", "members": ["erin"], "per_member": {"cores": 48, "gpus": 0}}),
        ] {
            self.admin.post("/shares", share).await.ok();
        }
    }

    /// The lab as Unix groups, which do not nest.
    pub async fn add_flat_lab(&self, cluster: &str) {
        self.add_groups().await;
        for share in [
            json!({"name": "staff", "group": "Lab", "members": ["alice", "bob"]}),
            json!({"name": "students", "group": "Lab", "members": ["carol", "dave"], "ceiling": {"gpus": 6}}),
            json!({"name": "public", "group": "Public", "members": ["erin"], "per_member": {"cores": 48}}),
        ] {
            self.admin.post("/shares", super::with(share, json!({"cluster": cluster}))).await.ok();
        }
    }

    /// The lab of `examples/`, whose students keep the lab's account.
    pub async fn add_example_lab(&self) {
        self.add_groups().await;
        for share in serde_json::from_str::<Vec<Value>>(include_str!("../../../examples/lab-shares.json")).unwrap() {
            self.admin.post("/shares", share).await.ok();
        }
        self.admin.send("/roster", include_str!("../../../examples/lab-roster.csv")).await.ok();
    }

    pub async fn tasks(&self) -> Vec<Value> {
        let tasks = self.admin.get("/tasks").await.ok();
        assert!(tasks["items"].as_array().unwrap().iter().all(|task| task["id"].is_i64()));
        ["items", "coming"].iter().flat_map(|list| tasks[list].as_array().unwrap().clone()).collect()
    }

    pub fn start_job(&self, id: i64, node: &str, reservation: Option<&str>) {
        let mut cluster = self.cluster();
        let job = cluster.jobs.iter_mut().find(|job| job.id == JobId(id)).unwrap();
        (job.waiting, job.nodes, job.reservation) = (false, vec![super::name(node)], reservation.map(str::to_owned));
    }

    pub async fn start_workers(&mut self) {
        self.workers = workers::start(&self.app).await.unwrap();
    }

    pub async fn client(&self, login: &str) -> Client {
        client(&self.app, &self.url, login).await
    }

    pub fn anonymous(&self) -> Client {
        Client::anonymous(&self.url)
    }

    pub fn cluster(&self) -> MutexGuard<'_, State> {
        self.simulated.values().next().expect("a simulated cluster").state()
    }

    /// Does all the background work that is due.
    pub async fn settle(&self) {
        grants::settle(&self.app).await.unwrap();
        workers::housekeeping(&self.app).await.unwrap();
    }

    /// Jumps to a local time, and settles there.
    pub async fn travel(&self, time: &str) {
        self.app.clock.set(time::parse(time, self.app.zone(), Edge::Start).unwrap());
        self.settle().await;
    }

    /// Has the student file this, takes it through its approvals, and settles.
    pub async fn grant(&self, request: Value) -> i64 {
        let id = self.student.file(request).await;
        self.approve(id).await;
        self.settle().await;
        id
    }

    pub async fn approve(&self, id: i64) {
        if self.admin.request(id).await["state"] == "awaiting_supervisor" {
            self.supervisor.approve(id).await.ok();
        }
        self.admin.approve(id).await.ok();
    }

    pub fn gpu_ceiling(&self) -> Option<u64> {
        self.cluster().account("students").unwrap().limits.ceiling.get(&Resource::Gpus)
    }

    pub fn set_gpu_ceiling_by_hand(&self, gpus: u64) {
        self.cluster().account("students").unwrap().limits.ceiling.0.insert(Resource::Gpus, gpus);
    }

    /// The writes since the last call.
    pub fn take_commands(&self) -> Vec<String> {
        std::mem::take(&mut self.cluster().commands)
    }

    pub fn submit_job(&self, id: i64, owner: &str, account: &str) {
        let job = Job::waiting(JobId(id), owner, account, Amounts::from_iter([(Resource::Cores, 4)]));
        self.cluster().jobs.push(Job { partition: "cpu".into(), ..job });
    }

    /// The mail since the last call, as "login: headline", sorted.
    pub async fn take_mail(&self) -> Vec<String> {
        let taken = "WITH taken AS (DELETE FROM outbox RETURNING email, letter)
                     SELECT split_part(email, '@', 1) || ': ' || split_part(letter ->> 'subject', ':', 1) FROM taken ORDER BY 1";
        sqlx::query_scalar(taken).fetch_all(&self.app.db).await.unwrap()
    }

    /// The link in the latest mail to this person.
    pub async fn mailed_link(&self, login: &str) -> String {
        let latest = "SELECT letter ->> 'link_path' FROM outbox WHERE email = $1 || '@example.edu' ORDER BY id DESC";
        sqlx::query_scalar(latest).bind(login).fetch_one(&self.app.db).await.unwrap()
    }

    pub async fn differences(&self) -> Vec<Value> {
        self.admin.get("/clusters/main").await.ok()["differences"].as_array().unwrap().clone()
    }

    /// Restores or accepts the only difference.
    pub async fn resolve(&self, resolution: &str) {
        let [difference] = &self.differences().await[..] else { panic!("{:?}", self.differences().await) };
        let path = format!("/clusters/main/differences/{}", difference["id"]);
        self.admin.post(&path, json!({"resolution": resolution})).await.ok();
        self.settle().await;
    }
}

async fn client(app: &App, url: &str, login: &str) -> Client {
    let console = Actor::console(app.zone());
    let user = users::get(app, &console, login).await.unwrap();
    let mut client = Client::anonymous(url);
    client.token = Some(
        tokens::create(
            app,
            &console,
            login,
            &tokens::TokenInput { label: "test".into(), days: Some(berth::values::Typed::of(1830)), read_only: false },
        )
        .await
        .unwrap(),
    );
    client.session = Some(sign_in::start_session(&app.db, app, user.id).await.unwrap());
    client
}
