//! Examines one cluster: reads it, plans its next minor, drafts the writes, and judges its past
//! upgrades.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use chrono::Utc;
use uuid::Uuid;

use super::{
    recording::Access,
    report::{Examined, Finding, FindingKind, Operation, Request},
};
use crate::{
    contract,
    domain::{
        self, Account, Cluster, ClusterId, Fault, Health, History, Intent, Name, Observation, Step,
        Survey, Target, VendorError,
    },
    planner::{self, Expectations, Facts, Proposal},
    vendors::{Listed, Note, Permit, Vendor, note, sharing_lists, taking_notes},
};

/// Reads that have been answered are not sent again, so repeating the work costs no quota.
pub async fn retry_while_throttled<T, F>(
    is_replay: bool,
    work: impl FnMut() -> F,
) -> Result<T, VendorError>
where
    F: Future<Output = Result<T, VendorError>>,
{
    work.retry(ConstantBuilder::new().with_max_times(if is_replay { 0 } else { 30 }))
        .when(|error| error.as_throttling().is_some())
        .adjust(|error, pause| pause.map(|pause| error.retry_after.unwrap_or(pause).max(pause)))
        .await
}

pub struct Patient<'a> {
    pub account: &'a Account,
    pub vendor: &'a dyn Vendor,
    pub listed: Listed,
    pub is_replay: bool,
}

impl Patient<'_> {
    /// A replay is given the `recorded` result of asking for access to the API server.
    pub async fn examine(self, recorded: Option<Access>) -> Examined {
        // Otherwise only clusters that are read at the same moment would share a region's lists,
        // and a replay, which reads one cluster at a time, would need calls that were never made.
        sharing_lists(Duration::MAX, Box::pin(self.read_and_plan(recorded))).await
    }

    async fn read_and_plan(self, recorded: Option<Access>) -> Examined {
        let (vendor, cluster) = (self.vendor, self.listed.vendor_ref.as_str());
        let mut result = Examined::new(cluster);
        let request = domain::Request { version: Some(Target::NextMinor), ..Default::default() };
        let survey =
            self.read(&mut result, "The cluster", || vendor.survey(cluster, &request)).await;
        let name = match &self.listed.name {
            None if survey.is_some() => {
                self.read(&mut result, "Its name", || vendor.name(cluster)).await
            }
            listed => listed.clone(),
        };
        result.name = name.filter(|it| !it.is_empty()).unwrap_or_else(|| cluster.to_owned());
        let Some(survey) = survey else { return result };
        let observed = &survey.observed;
        result.findings.extend(observed.not_understood.iter().map(Finding::from));
        result.cluster = Some(self.record(&mut result, observed).await.into());

        let Proposal { goal, plan, hash } = self.plan(&mut result, request, &survey).await;
        for (index, step) in plan.steps.iter().enumerate() {
            let request = self.draft(&mut result, step, &survey, index == 0).await;
            result.requests.push(request);
        }
        result.plan = Some(contract::Plan::new(hash, &goal, plan));

        let past = || vendor.past_operations(cluster, observed);
        if let Some(mut past) = self.read(&mut result, "Its past upgrades", past).await.flatten() {
            past.sort_by_key(|it| it.started_at);
            result.past_operations = Some(past.into_iter().map(Operation::from).collect());
        }
        result.access = match recorded {
            Some(access) => access,
            None => self.access(observed).await,
        };
        result.findings.extend(result.access.findings.clone());
        result.errors.extend(result.access.errors.clone());
        result
    }

    /// Runs one part of the examination. A failure leaves the other parts to go on.
    async fn read<T, F>(
        &self,
        result: &mut Examined,
        what: &str,
        work: impl FnMut() -> F,
    ) -> Option<T>
    where
        F: Future<Output = Result<T, VendorError>>,
    {
        let (read, notes) = taking_notes(retry_while_throttled(self.is_replay, work)).await;
        let findings = Finding::in_notes(self.vendor.profile(), &notes);
        let is_denied = findings.iter().any(Finding::is_about_access);
        result.findings.extend(findings);
        match &read {
            Ok(_) => {}
            Err(error) if is_denied && error.fault == Fault::Credentials => {
                result.errors.push(format!("{what} cannot be read, for lack of a permission."));
            }
            Err(error) => result.errors.push(format!("{what} cannot be read. {error}.")),
        }
        read.ok()
    }

    /// The record that registering the cluster would give.
    async fn record(&self, result: &mut Examined, observed: &Observation) -> Cluster {
        let (vendor, reference) = (self.vendor, &self.listed.vendor_ref);
        let identity = (
            ClusterId(Uuid::nil()),
            Name::from_any(&format!("{}.{}", self.account.name, result.name), ""),
        );
        let mut cluster = Cluster::first_seen(
            identity,
            self.account,
            reference.clone(),
            observed.clone(),
            Utc::now(),
        );
        if let Some(version) = &observed.control_plane.version {
            let support = || vendor.support(reference, version.minor());
            cluster.vendor_support =
                self.read(result, "Its end of support", support).await.flatten();
        }
        let maintenance = || vendor.maintenance(reference, None);
        cluster.maintenance =
            self.read(result, "Its maintenance settings", maintenance).await.flatten();
        cluster.update_drift_and_conditions(&History::default());
        cluster
    }

    async fn plan(
        &self,
        result: &mut Examined,
        request: domain::Request,
        survey: &Survey,
    ) -> Proposal {
        let facts = Facts { survey, history: &History::default(), loans: &[], done: &[] };
        let mut proposal = planner::propose(request, &Expectations::default(), facts);
        let impact = planner::checks::impact(&proposal.goal, &proposal.plan, survey);
        if !impact.is_idle() {
            let checks = || self.vendor.checks(&self.listed.vendor_ref, &impact);
            // A check that fails does not block this plan, so that its requests are still shown.
            proposal.plan.checks =
                self.read(result, "Its readiness", checks).await.unwrap_or_default();
        }
        proposal
    }

    /// Has the adapter build a step's write, which the transport then withholds.
    async fn draft(
        &self,
        result: &mut Examined,
        step: &Step,
        survey: &Survey,
        is_first: bool,
    ) -> Request {
        let (vendor, cluster) = (self.vendor, &self.listed.vendor_ref);
        let send = || async {
            let mut survey = survey.clone();
            vendor.prepare(cluster, step, &mut survey).await?;
            let intent =
                Intent::new(step.clone(), survey, (Uuid::nil(), Uuid::new_v4()), Utc::now());
            vendor.send(cluster, &intent, Permit::valid_for(Duration::ZERO)).await
        };
        let (sent, notes) = taking_notes(retry_while_throttled(self.is_replay, send)).await;
        result.findings.extend(Finding::in_notes(vendor.profile(), &notes));
        let draft = notes.into_iter().find_map(|note| match note {
            Note::Withheld(draft) => Some(draft),
            _ => None,
        });
        match (draft, sent.err()) {
            (Some(draft), _) => Request::drafted(step, draft),
            (None, Some(error)) if error.fault == Fault::Busy => {
                Request::unknown(step, "It would wait until the cluster is idle.")
            }
            (None, Some(error))
                if error.fault == Fault::Refused && !is_first && error.words.is_none() =>
            {
                Request::unknown(step, "It depends on the result of an earlier step.")
            }
            (None, error) => {
                let why = error.map_or_else(String::new, |it| format!(" {it}."));
                result.errors.push(format!("The request for the {step} cannot be built.{why}"));
                Request::unknown(step, "It cannot be built.")
            }
        }
    }

    /// Asks the vendor for access to the API server, as in-cluster checks would. It is not used.
    async fn access(&self, observed: &Observation) -> Access {
        if !self.account.in_cluster_checks || observed.control_plane.health != Health::Ready {
            return Access::default();
        }
        let mut result = Examined::new("");
        let access = || async {
            let (access, notes) =
                taking_notes(self.vendor.access(&self.listed.vendor_ref, observed)).await;
            // At some vendors the call creates a token, so the transport has withheld it.
            if notes.iter().any(|it| matches!(it, Note::Withheld(_))) {
                return Ok(None);
            }
            notes.into_iter().for_each(|it| note(|| it));
            match access {
                // The vendor answered, and the adapter could not use the answer.
                Err(error) if error.fault == Fault::Refused && error.words.is_none() => {
                    Ok(Some(error))
                }
                access => access.map(|_| None),
            }
        };
        if let Some(Some(error)) = self.read(&mut result, "Its kubeconfig", access).await {
            result.findings.push(Finding::new(
                FindingKind::Response,
                "kubeconfig",
                format!("{error}."),
            ));
        }
        Access { findings: result.findings, errors: result.errors }
    }
}
