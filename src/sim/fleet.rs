//! Every cluster, and the work done on them.

use std::collections::{BTreeMap, HashMap};

use uuid::Uuid;

use super::Pace;
use super::faults::{WorkFault, WorkFaults};
use super::model::Cluster;
use super::switches::{Switch, Switches};
use super::work::{Fate, Stage, Work};

pub struct Fleet {
    clusters: BTreeMap<String, Cluster>,
    /// Outlives the clusters, so that a call to a deleted one is still filed under its name.
    names_by_id: HashMap<String, String>,
    account_switches: HashMap<&'static str, Switches>,
    /// Oldest first.
    work: Vec<Work>,
    faults: WorkFaults,
    pace: Pace,
}

impl Fleet {
    pub fn new(pace: Pace) -> Fleet {
        Fleet {
            clusters: BTreeMap::new(),
            names_by_id: HashMap::new(),
            account_switches: HashMap::new(),
            work: Vec::new(),
            faults: WorkFaults::default(),
            pace,
        }
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.clusters.get(name)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values()
    }

    pub fn clusters_of(&self, vendor: &'static str) -> impl Iterator<Item = &Cluster> {
        self.clusters().filter(move |each| each.vendor == vendor)
    }

    pub fn name_of(&self, id: &str) -> Option<&str> {
        self.names_by_id.get(id).map(String::as_str)
    }

    /// Adds the cluster, or replaces the one of its name.
    pub fn store(&mut self, mut cluster: Cluster) {
        cluster.revision += 1;
        let name = cluster.name.clone();
        self.names_by_id.insert(cluster.id.clone(), name.clone());
        self.clusters.insert(name, cluster);
        self.abort_orphaned_work();
    }

    pub fn remove(&mut self, name: &str) {
        self.clusters.remove(name);
        self.abort_orphaned_work();
    }

    fn abort_orphaned_work(&mut self) {
        for work in self.work.iter_mut().filter(|work| work.is_live()) {
            let cluster = self.clusters.get(&work.cluster);
            match (cluster.filter(|c| c.id == work.cluster_id), work.change.pool()) {
                (None, _) => work.abort("The cluster was deleted."),
                (Some(cluster), Some(pool)) if cluster.pool(pool).is_none() => {
                    work.abort("The node pool was deleted.");
                }
                (Some(_), _) => {}
            }
        }
    }

    /// For calls that concern no one cluster: the value last given to any of the vendor's.
    pub fn account_switch(&self, vendor: &str, switch: &Switch) -> &'static str {
        let switches = self.account_switches.get(vendor);
        switches.map_or(switch.default_value(), |set| set.get(switch))
    }

    pub fn set_account_switches(&mut self, vendor: &'static str, switches: &Switches) {
        let account = self.account_switches.entry(vendor).or_default();
        account.merge(switches);
    }

    pub fn work(&self) -> impl DoubleEndedIterator<Item = &Work> {
        self.work.iter()
    }

    pub fn work_on<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Work> {
        self.work().filter(|work| work.cluster_id == cluster.id)
    }

    pub fn live_work_on<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Work> {
        self.work_on(cluster).filter(|work| work.is_live())
    }

    pub fn is_busy(&self, cluster: &Cluster) -> bool {
        self.live_work_on(cluster).next().is_some()
    }

    /// Starts work, whose fate a waiting fault may change.
    pub fn begin(&mut self, mut work: Work) {
        work.fate = self.faults.fate_of(&work);
        self.work.push(work);
    }

    pub fn cancel(&mut self, id: Uuid) {
        if let Some(work) = self.work.iter_mut().find(|w| w.id == id && w.is_live()) {
            work.fate = Fate::Cancel;
        }
    }

    /// Moves live work on until it reaches `goal`, or by one stage if there is none.
    pub fn advance(&mut self, only_cluster: Option<&str>, goal: Option<Stage>) {
        self.for_live_work(|work, cluster| {
            if only_cluster.is_none_or(|name| name == cluster.name) {
                match goal {
                    Some(goal) => while work.stage < goal && work.step(cluster) {},
                    None => _ = work.step(cluster),
                }
            }
        });
    }

    /// Work is only ever seen through a request, so it moves on then and needs no timer task.
    pub fn catch_up(&mut self) {
        if let Pace::Timer(operation_time) = self.pace {
            self.for_live_work(|work, cluster| work.catch_up(cluster, operation_time));
        }
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = pace;
        self.for_live_work(|work, _| work.restart_stage_timer());
    }

    pub fn add_fault(&mut self, fault: WorkFault) {
        self.faults.add(fault);
    }

    /// Also lets stalled work go on.
    pub fn clear_faults(&mut self) {
        self.faults = WorkFaults::default();
        self.for_live_work(|work, _| {
            if work.fate == Fate::Stall {
                work.fate = Fate::Succeed;
                work.restart_stage_timer();
            }
        });
    }

    fn for_live_work(&mut self, mut act: impl FnMut(&mut Work, &mut Cluster)) {
        for work in self.work.iter_mut().filter(|work| work.is_live()) {
            if let Some(cluster) = self.clusters.get_mut(&work.cluster) {
                act(work, cluster);
            }
        }
    }
}
