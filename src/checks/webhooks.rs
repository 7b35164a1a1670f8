//! The `admission_webhooks` check. It finds webhooks that fail closed (`failurePolicy: Fail`) and
//! whose Service has no ready endpoint, so that every request which they match is rejected.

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
    ClusterClient, ReadError,
    client::{List, segment},
    findings::Findings,
};
use crate::domain::{Check, CheckCode, Time};

const MAX_CONCURRENT_SERVICES: usize = 8;

/// The backends of the webhooks that fail closed.
#[derive(Default)]
struct Backends {
    /// Services by namespace and name, each with the webhook configurations that call it.
    services: BTreeMap<(String, String), BTreeSet<String>>,
    /// How many webhooks call a URL instead of a Service. These are not probed.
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

/// A validating or a mutating webhook configuration. The fields read here are the same in both.
#[derive(Deserialize)]
struct Configuration {
    metadata: ObjectMeta,
    webhooks: Option<Vec<ValidatingWebhook>>,
}

pub(super) async fn check(client: &ClusterClient, now: Time) -> Result<Check, ReadError> {
    let (mut backends, mut findings) = (Backends::default(), Findings::new());
    let kinds = [
        List::of::<ValidatingWebhookConfiguration>(None),
        List::of::<MutatingWebhookConfiguration>(None),
    ];
    for list in kinds {
        if let Err(why) = client.for_each(list, |it| backends.add(it)).await {
            findings.note_error(why);
        }
    }
    let mut reads = Vec::new();
    for ((namespace, service), callers) in &backends.services {
        reads.push(findings_if_down(client, namespace, service, callers));
    }
    let reads: Vec<_> = stream::iter(reads).buffered(MAX_CONCURRENT_SERVICES).collect().await;
    reads.into_iter().for_each(|read| findings.add(read));
    let mut findings = findings.conclude()?;
    findings.sort();

    let advice = "Restore the Service or delete the webhook configuration, because it can keep pods and nodes from starting.";
    let all_are_up = "Every Service behind a webhook with failurePolicy Fail is up.";
    let pass_message = match backends.urls {
        0 => all_are_up.to_owned(),
        urls => format!(
            "{all_are_up} Webhooks with that policy that call a URL, and were not probed: {urls}."
        ),
    };
    Ok(CheckCode::AdmissionWebhooks.finds(&findings, advice, &pass_message, now))
}

/// A finding for each of a service's `callers`, if it is down.
async fn findings_if_down(
    client: &ClusterClient,
    namespace: &str,
    service: &str,
    callers: &BTreeSet<String>,
) -> Result<Vec<String>, ReadError> {
    if is_service_up(client, namespace, service).await? {
        return Ok(Vec::new());
    }
    let finding = |webhook| {
        format!(
            "The webhook configuration {webhook} has failurePolicy Fail, and its Service {namespace}/{service} has no ready endpoint"
        )
    };
    Ok(callers.iter().map(finding).collect())
}

async fn is_service_up(
    client: &ClusterClient,
    namespace: &str,
    service: &str,
) -> Result<bool, ReadError> {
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
    client.for_each(List::of::<EndpointSlice>(Some(namespace)).with(params), note).await?;
    if has_ready_endpoint {
        return Ok(true);
    }
    // An ExternalName Service never has endpoints, so it counts as up.
    let path = format!("/api/v1/namespaces/{}/services/{}", segment(namespace), segment(service));
    match client.get::<Service>(&path).await {
        Err(ReadError::NotFound(_)) => Ok(false),
        service => Ok(service?.spec.is_some_and(|spec| spec.external_name.is_some())),
    }
}
