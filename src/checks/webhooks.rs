//! Admission webhooks that refuse every request, because nothing is there to answer.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use k8s_openapi::api::{
    admissionregistration::v1::{
        MutatingWebhookConfiguration, ServiceReference, ValidatingWebhook,
        ValidatingWebhookConfiguration,
    },
    core::v1::Service,
    discovery::v1::EndpointSlice,
};
use kube::{
    ResourceExt,
    core::{ObjectMeta, params::ListParams},
};
use serde::Deserialize;

use super::{
    Inside, Unseen,
    client::{List, segment},
    findings::Findings,
};
use crate::domain::{Check, CheckCode, Time};

const SERVICES_AT_ONCE: usize = 8;

/// What the webhooks that fail closed cannot do without.
#[derive(Default)]
struct Backends {
    /// By namespace and name, each with the configurations that call it.
    services: BTreeMap<(String, String), BTreeSet<String>>,
    urls: usize,
}

impl Backends {
    fn add(&mut self, configuration: Configuration) {
        let hooks = configuration.webhooks.into_iter().flatten();
        let hooks = hooks.filter(|it| it.failure_policy.as_deref() != Some("Ignore"));
        for hook in hooks.filter(|it| it.rules.is_some()) {
            match hook.client_config.service {
                Some(ServiceReference { namespace, name, .. }) => {
                    let callers = self.services.entry((namespace, name)).or_default();
                    callers.insert(configuration.metadata.name.clone().unwrap_or_default());
                }
                None => self.urls += 1,
            }
        }
    }
}

/// A validating or a mutating configuration, which differ in nothing that is read here.
#[derive(Deserialize)]
struct Configuration {
    metadata: ObjectMeta,
    webhooks: Option<Vec<ValidatingWebhook>>,
}

pub(super) async fn check(inside: &Inside, now: Time) -> Result<Check, Unseen> {
    let (mut backends, mut findings) = (Backends::default(), Findings::new());
    let kinds = [
        List::of::<ValidatingWebhookConfiguration>(None),
        List::of::<MutatingWebhookConfiguration>(None),
    ];
    for list in kinds {
        if let Err(why) = inside.for_each(list, |it| backends.add(it)).await {
            findings.note_unseen(why);
        }
    }
    let mut looks = Vec::new();
    for ((namespace, service), callers) in &backends.services {
        looks.push(outage(inside, namespace, service, callers));
    }
    let looks: Vec<_> = stream::iter(looks).buffered(SERVICES_AT_ONCE).collect().await;
    looks.into_iter().for_each(|look| findings.add(look));
    let mut findings = findings.conclude()?;
    findings.sort();

    let advice = "Bring the service back or delete the configuration, since it can keep pods and nodes from starting.";
    let all_are_up = "Every service behind a webhook that fails closed is up.";
    let clean = match backends.urls {
        0 => all_are_up.to_owned(),
        urls => format!("{all_are_up} Such webhooks that have a URL, and are not probed: {urls}."),
    };
    Ok(CheckCode::AdmissionWebhooks.finds(&findings, advice, &clean, now))
}

/// A finding for each of a service's `callers`, if it is down.
async fn outage(
    inside: &Inside,
    namespace: &str,
    service: &str,
    callers: &BTreeSet<String>,
) -> Result<Vec<String>, Unseen> {
    if answers(inside, namespace, service).await? {
        return Ok(Vec::new());
    }
    let finding = |webhook| {
        format!(
            "The webhook configuration {webhook} fails closed, and its service {namespace}/{service} has no ready endpoint"
        )
    };
    Ok(callers.iter().map(finding).collect())
}

async fn answers(inside: &Inside, namespace: &str, service: &str) -> Result<bool, Unseen> {
    const OWNER: &str = "kubernetes.io/service-name";
    let params = ListParams::default().labels(&format!("{OWNER}={service}"));
    let mut has_ready_endpoint = false;
    let note = |slice: EndpointSlice| {
        let is_its_own = slice.labels().get(OWNER).is_some_and(|it| it == service);
        let mut endpoints = slice.endpoints.into_iter();
        // The API defines a missing `ready` as true.
        has_ready_endpoint |=
            is_its_own && endpoints.any(|it| it.conditions.and_then(|it| it.ready) != Some(false));
    };
    inside.for_each(List::of::<EndpointSlice>(Some(namespace)).with(params), note).await?;
    if has_ready_endpoint {
        return Ok(true);
    }
    // A service that only names another host has no endpoints.
    let path = format!("/api/v1/namespaces/{}/services/{}", segment(namespace), segment(service));
    match inside.get::<Service>(&path).await {
        Err(Unseen::Missing(_)) => Ok(false),
        service => Ok(service?.spec.is_some_and(|spec| spec.external_name.is_some())),
    }
}
