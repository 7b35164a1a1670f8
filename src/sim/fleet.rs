//! Stores every simulated cluster and the vendor operations (`Work`) on them.

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use chrono::TimeDelta;
use uuid::Uuid;

use super::{
    Pace,
    faults::{WorkFault, WorkFaults},
    history::History,
    model::{Cluster, LocationKey, Pool},
    switches::{Switch, Switches},
    work::{Stage, Work, WorkOutcome},
    worklog::Worklog,
};

pub struct Fleet {
    clusters: HashMap<String, Cluster>,
    names: BTreeSet<String>,
    names_by_location: HashMap<LocationKey, BTreeSet<String>>,
    /// Entries stay after a cluster is deleted, so that the ledger can still record a call to it
    /// under its name.
    names_by_id: HashMap<String, String>,
    /// Entries stay after a pool is deleted, so the cluster may no longer have it.
    names_by_pool_id: HashMap<Uuid, String>,
    account_switches: HashMap<&'static str, Switches>,
    work: Worklog,
    /// No operation is due for its next stage before this time, so `catch_up` can return early.
    /// `None` if the time has to be recalculated.
    next_stage_due: Option<Instant>,
    faults: WorkFaults,
    pace: Pace,
}

impl Fleet {
    pub fn new(pace: Pace) -> Fleet {
        Fleet {
            clusters: HashMap::new(),
            names: BTreeSet::new(),
            names_by_location: HashMap::new(),
            names_by_id: HashMap::new(),
            names_by_pool_id: HashMap::new(),
            account_switches: HashMap::new(),
            work: Worklog::default(),
            next_stage_due: None,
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

    pub fn pool_by_id(&self, vendor: &str, id: Uuid) -> Option<(&Cluster, &Pool)> {
        let name = self.names_by_pool_id.get(&id)?;
        let cluster = self.cluster(name).filter(|cluster| cluster.vendor == vendor)?;
        Some((cluster, cluster.pools.iter().find(|pool| pool.id == id)?))
    }

    /// Sorted by name, as every list of clusters here is.
    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.names.iter().map(|name| &self.clusters[name])
    }

    pub fn clusters_at<'a>(
        &'a self,
        vendor: &'static str,
        location: &str,
    ) -> impl Iterator<Item = &'a Cluster> + use<'a> {
        let names = self.names_by_location.get(&LocationKey::new(vendor, location));
        names.into_iter().flatten().map(|name| &self.clusters[name])
    }

    pub fn clusters_of(&self, vendor: &'static str) -> impl Iterator<Item = &Cluster> {
        self.clusters().filter(move |each| each.vendor == vendor)
    }

    pub fn name_of(&self, id: &str) -> Option<&str> {
        self.names_by_id.get(id).map(String::as_str)
    }

    /// Adds the cluster, or replaces the one with the same name.
    pub fn store(&mut self, mut cluster: Cluster) {
        cluster.revision += 1;
        let name = cluster.name.clone();
        self.names_by_id.insert(cluster.id.clone(), name.clone());
        self.names_by_pool_id.extend(cluster.pools.iter().map(|pool| (pool.id, name.clone())));
        self.names.insert(name.clone());
        let place = LocationKey::new(cluster.vendor, &cluster.location);
        self.names_by_location.entry(place).or_default().insert(name.clone());
        self.clusters.insert(name, cluster);
        self.abort_orphaned_work();
    }

    pub fn remove(&mut self, name: &str) {
        let Some(cluster) = self.clusters.remove(name) else { return };
        self.names.remove(name);
        self.names_by_location
            .entry(LocationKey::new(cluster.vendor, &cluster.location))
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

    /// The value of an account-wide switch: the one last set on any of the vendor's clusters.
    pub fn account_switch(&self, vendor: &str, switch: &Switch) -> &'static str {
        let switches = self.account_switches.get(vendor);
        switches.map_or(switch.default_value(), |set| set.get(switch))
    }

    pub fn set_account_switches(&mut self, vendor: &'static str, switches: &Switches) {
        let account = self.account_switches.entry(vendor).or_default();
        account.merge(switches);
    }

    /// Every operation, oldest first, as in every list of operations here.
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
        self.work.at(&LocationKey::new(vendor, location))
    }

    pub fn work_on<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl DoubleEndedIterator<Item = &'a Work> {
        self.work.on(&cluster.id)
    }

    /// Unlike `work_on`, this also finds the operations of a cluster that has been deleted.
    pub fn work_on_id<'a>(&'a self, cluster_id: &str) -> impl Iterator<Item = &'a Work> + use<'a> {
        self.work.on(cluster_id)
    }

    pub fn live_work_on<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Work> {
        self.work_on(cluster).filter(|work| work.is_live())
    }

    pub fn history<'a>(&'a self, cluster: &'a Cluster) -> History<'a> {
        History { fleet: self, cluster }
    }

    pub fn is_busy(&self, cluster: &Cluster) -> bool {
        self.live_work_on(cluster).next().is_some()
    }

    /// Starts an operation. A matching fault can make it fail, stall or have no effect, unless the
    /// vendor has already decided that it will not succeed.
    pub fn begin(&mut self, mut work: Work) {
        if work.outcome == WorkOutcome::Succeed {
            work.outcome = self.faults.outcome_for(&work);
        }
        if let Some(cluster) = self.clusters.get_mut(&work.cluster) {
            work.begin(cluster);
        }
        self.work.add(work);
        self.next_stage_due = None;
    }

    pub fn cancel(&mut self, id: Uuid) {
        self.work.for_live(|work| {
            if work.id == id {
                work.cancel();
            }
        });
        self.next_stage_due = None;
    }

    /// Makes a cluster and its ended operations older.
    pub fn age(&mut self, name: &str, by: TimeDelta) {
        let Some(cluster) = self.clusters.get_mut(name) else { return };
        cluster.created_at -= by;
        self.work.for_each_on(&cluster.id, |work| work.age(by));
    }

    /// Advances unfinished operations to the stage `goal`, or by one stage if `goal` is `None`. Each
    /// drifted group outside the pools has one node replaced, or for the last stage all of them.
    pub fn advance(&mut self, only_cluster: Option<&str>, goal: Option<Stage>) {
        // The nodes go first, so that they follow a hop only at the next call.
        let clusters =
            self.clusters.values_mut().filter(|it| only_cluster.is_none_or(|name| name == it.name));
        for Cluster { kubernetes, version, .. } in clusters {
            for (group, is_pinned) in kubernetes.iter_mut().flat_map(|it| it.contents.groups_mut())
            {
                while group.replace_one(version, is_pinned) && goal == Some(Stage::Ended) {}
            }
        }
        self.for_live_work(|work, cluster| {
            if only_cluster.is_none_or(|name| name == cluster.name) {
                match goal {
                    Some(goal) => while work.stage < goal && work.step(cluster) {},
                    None => _ = work.step(cluster),
                }
            }
        });
    }

    /// Advances the operations whose stage time has run out. Operations can only be observed
    /// through a request, so this runs on each request and no timer task is needed.
    pub fn catch_up(&mut self) {
        let (Pace::Timer(operation_time), now) = (self.pace, Instant::now()) else { return };
        if self.next_stage_due.is_some_and(|end| now < end) {
            return;
        }
        let mut next_stage_due = now + operation_time;
        self.work.for_live(|work| {
            if work.stage_ends(operation_time) <= now
                && let Some(cluster) = self.clusters.get_mut(&work.cluster)
            {
                work.catch_up(cluster, operation_time);
            }
            if work.is_live() {
                next_stage_due = next_stage_due.min(work.stage_ends(operation_time));
            }
        });
        self.next_stage_due = Some(next_stage_due);
    }

    /// Replaces the drifted nodes outside a cluster's pools that are due, one in each half of an
    /// operation's time. Only its API server shows them, so this runs on each request to that.
    pub fn catch_up_outside_nodes(&mut self, name: &str) {
        let (Pace::Timer(operation_time), Some(cluster)) = (self.pace, self.clusters.get_mut(name))
        else {
            return;
        };
        for (group, is_pinned) in
            cluster.kubernetes.iter_mut().flat_map(|it| it.contents.groups_mut())
        {
            group.catch_up(&cluster.version, is_pinned, operation_time / 2);
        }
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = pace;
        self.for_live_work(|work, _| work.restart_stage_timer());
    }

    pub fn add_fault(&mut self, fault: WorkFault) {
        self.faults.add(fault);
    }

    /// Removes all operation faults, and lets stalled operations continue.
    pub fn clear_faults(&mut self) {
        self.faults = WorkFaults::default();
        self.for_live_work(|work, _| {
            if work.outcome == WorkOutcome::Stall {
                work.outcome = WorkOutcome::Succeed;
                work.restart_stage_timer();
            }
        });
    }

    fn for_live_work(&mut self, mut act: impl FnMut(&mut Work, &mut Cluster)) {
        self.next_stage_due = None;
        self.work.for_live(|work| {
            if let Some(cluster) = self.clusters.get_mut(&work.cluster) {
                act(work, cluster);
            }
        });
    }
}
