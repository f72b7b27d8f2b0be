//! What every operation works with: the database, the clock, the settings and the clusters.

use std::sync::{Arc, Mutex};

use anyhow::Context;
use chrono_tz::Tz;
use sqlx::PgPool;

use crate::clock::Clock;
use crate::config::{ClusterSettings, Config};
use crate::error::{Error, Result};
use crate::occupancy::Occupancy;
use crate::scheduler::{Abilities, Scheduler};
use crate::values::Time;

#[derive(Clone)]
pub struct App {
    pub db: PgPool,
    pub clock: Clock,
    pub config: Arc<Config>,
    pub clusters: Arc<[Cluster]>,
    /// Held for reading during a scheduler command or a delivery, so that a shutdown can wait for those.
    pub under_way: Arc<tokio::sync::RwLock<()>>,
}

#[derive(Clone)]
pub struct Cluster {
    pub settings: ClusterSettings,
    pub scheduler: Arc<dyn Scheduler>,
    /// The last that was loaded, with its version.
    pub occupancy: Arc<Mutex<Option<Versioned>>>,
}

type Versioned = (String, Arc<Occupancy>);

impl App {
    /// `connect` gives the adapter for each configured cluster.
    pub async fn new(
        db: PgPool,
        clock: Clock,
        config: Config,
        connect: impl Fn(&ClusterSettings) -> Arc<dyn Scheduler>,
    ) -> Result<Self> {
        let mut clusters = Vec::new();
        for settings in &config.clusters {
            sqlx::query!("INSERT INTO clusters (name) VALUES ($1) ON CONFLICT DO NOTHING", &*settings.name)
                .execute(&db)
                .await?;
            let scheduler = connect(settings);
            scheduler.check_settings().with_context(|| format!("in the cluster {}", settings.name))?;
            clusters.push(Cluster { settings: settings.clone(), scheduler, occupancy: Default::default() });
        }
        Ok(Self { db, clock, config: config.into(), clusters: clusters.into(), under_way: Arc::default() })
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn zone(&self) -> Tz {
        self.config.site.time_zone
    }

    pub fn calendar(&self) -> crate::policy::Calendar<'_> {
        self.config.policy.calendar(self.zone())
    }

    pub fn today(&self) -> chrono::NaiveDate {
        self.calendar().local(self.now()).date()
    }

    /// With one cluster, nobody has to name it.
    pub fn named_or_only_cluster(&self, name: Option<&str>) -> Result<&Cluster, String> {
        match (name, &*self.clusters) {
            (_, []) => Err("No cluster is set up. Add a [[cluster]] to berth.toml and restart Berth.".into()),
            (None, [only]) => Ok(only),
            (name, all) => {
                let known =
                    || format!("The clusters are {}.", crate::values::text::list(all.iter().map(Cluster::name)));
                self.cluster(name.unwrap_or_default()).ok_or_else(known)
            }
        }
    }

    /// For a cluster that a stored share or request names.
    pub fn require_cluster(&self, name: &str) -> Result<&Cluster> {
        self.cluster(name)
            .ok_or_else(|| Error::conflict(format!("The cluster {name} is no longer in Berth's settings.")))
    }

    /// For a cluster that an address names.
    pub fn find_cluster(&self, name: &str) -> Result<&Cluster> {
        self.cluster(name).ok_or(Error::NotFound)
    }

    /// A cluster that has left the settings is taken to have had them all.
    pub fn abilities(&self, cluster: &str) -> Abilities {
        self.cluster(cluster).map_or(Abilities::ALL, Cluster::abilities)
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.clusters.iter().find(|cluster| cluster.name() == name)
    }
}

impl Cluster {
    pub fn abilities(&self) -> Abilities {
        self.scheduler.abilities()
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }
}
