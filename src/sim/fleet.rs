//! Every cluster, and the work done on them.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use uuid::Uuid;

use super::Pace;
use super::faults::{WorkFault, WorkFaults};
use super::model::{Cluster, Place};
use super::switches::{Switch, Switches};
use super::work::{Fate, Stage, Work};
use super::worklog::Worklog;

pub struct Fleet {
    clusters: HashMap<String, Cluster>,
    names: BTreeSet<String>,
    names_by_place: HashMap<Place, BTreeSet<String>>,
    /// Outlives the clusters, so that a call to a deleted one is still filed under its name.
    names_by_id: HashMap<String, String>,
    account_switches: HashMap<&'static str, Switches>,
    work: Worklog,
    /// The timer moves no work before this. `None` if that has to be worked out again.
    still_until: Option<Instant>,
    faults: WorkFaults,
    pace: Pace,
}

impl Fleet {
    pub fn new(pace: Pace) -> Fleet {
        Fleet {
            clusters: HashMap::new(),
            names: BTreeSet::new(),
            names_by_place: HashMap::new(),
            names_by_id: HashMap::new(),
            account_switches: HashMap::new(),
            work: Worklog::default(),
            still_until: None,
            faults: WorkFaults::default(),
            pace,
        }
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.clusters.get(name)
    }

    pub fn cluster_by_id(&self, vendor: &str, id: &str) -> Option<&Cluster> {
        self.cluster(self.name_of(id)?)
            .filter(|cluster| cluster.id == id && cluster.vendor == vendor)
    }

    /// In order of name, like every list of clusters here.
    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.names.iter().map(|name| &self.clusters[name])
    }

    pub fn clusters_at<'a>(
        &'a self,
        vendor: &'static str,
        location: &str,
    ) -> impl Iterator<Item = &'a Cluster> + use<'a> {
        let names = self.names_by_place.get(&Place::new(vendor, location));
        names.into_iter().flatten().map(|name| &self.clusters[name])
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
        self.names.insert(name.clone());
        let place = Place::new(cluster.vendor, &cluster.location);
        self.names_by_place.entry(place).or_default().insert(name.clone());
        self.clusters.insert(name, cluster);
        self.abort_orphaned_work();
    }

    pub fn remove(&mut self, name: &str) {
        let Some(cluster) = self.clusters.remove(name) else { return };
        self.names.remove(name);
        self.names_by_place
            .entry(Place::new(cluster.vendor, &cluster.location))
            .or_default()
            .remove(name);
        self.abort_orphaned_work();
    }

    fn abort_orphaned_work(&mut self) {
        self.work.for_live(|work| {
            let cluster = self.clusters.get(&work.cluster);
            match (cluster.filter(|c| c.id == work.cluster_id), work.change.pool()) {
                (None, _) => work.abort("The cluster was deleted."),
                (Some(cluster), Some(pool)) if cluster.pool(pool).is_none() => {
                    work.abort("The node pool was deleted.");
                }
                (Some(_), _) => {}
            }
        });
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

    /// Oldest first, like every list of work here.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &Work> {
        self.work.all()
    }

    pub fn work_by_id(&self, id: Uuid) -> Option<&Work> {
        self.work.get(id)
    }

    pub fn work_at<'a>(
        &'a self,
        vendor: &'static str,
        location: &str,
    ) -> impl DoubleEndedIterator<Item = &'a Work> + use<'a> {
        self.work.at(&Place::new(vendor, location))
    }

    pub fn work_on<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Work> {
        self.work.on(&cluster.id)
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
        self.work.add(work);
        self.still_until = None;
    }

    pub fn cancel(&mut self, id: Uuid) {
        self.work.for_live(|work| {
            if work.id == id {
                work.fate = Fate::Cancel;
            }
        });
        self.still_until = None;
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
        let (Pace::Timer(operation_time), now) = (self.pace, Instant::now()) else { return };
        if self.still_until.is_some_and(|end| now < end) {
            return;
        }
        let mut still_until = now + operation_time;
        self.work.for_live(|work| {
            if work.stage_ends(operation_time) <= now
                && let Some(cluster) = self.clusters.get_mut(&work.cluster)
            {
                work.catch_up(cluster, operation_time);
            }
            if work.is_live() {
                still_until = still_until.min(work.stage_ends(operation_time));
            }
        });
        self.still_until = Some(still_until);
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
        self.still_until = None;
        self.work.for_live(|work| {
            if let Some(cluster) = self.clusters.get_mut(&work.cluster) {
                act(work, cluster);
            }
        });
    }
}
