//! Admission webhooks that refuse every request, because nothing is there to answer.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::Service,
    discovery::v1::EndpointSlice,
};
use kube::{ResourceExt, core::params::ListParams};

use super::{Inside, Unseen, client::segment, findings::Findings};
use crate::domain::{Check, CheckCode, Time};

/// Each configuration's name, with the namespace and name of a service that it cannot do without.
macro_rules! failing_closed {
    ($inside:expr, $kind:ty) => {
        $inside.list::<$kind>(None, ListParams::default()).await?.into_iter().flat_map(
            |configuration| {
                let name = configuration.name_any();
                let hooks = configuration.webhooks.into_iter().flatten();
                let hooks = hooks.filter(|it| {
                    it.failure_policy.as_deref() != Some("Ignore") && it.rules.is_some()
                });
                hooks
                    .filter_map(|it| it.client_config.service)
                    .map(move |it| (name.clone(), it.namespace, it.name))
            },
        )
    };
}

pub(super) async fn check(inside: &Inside, now: Time) -> Result<Check, Unseen> {
    let mut needs: BTreeSet<_> = failing_closed!(inside, ValidatingWebhookConfiguration).collect();
    needs.extend(failing_closed!(inside, MutatingWebhookConfiguration));
    let mut findings = Findings::new();
    for (webhook, namespace, service) in needs {
        let finding = format!(
            "The webhook configuration {webhook} fails closed, and its service {namespace}/{service} has no ready endpoint"
        );
        let is_up = answers(inside, &namespace, &service).await;
        findings.add(is_up.map(|is_up| (!is_up).then_some(finding)));
    }
    let advice = "Bring the service back or delete the configuration, since it can keep pods and nodes from starting.";
    Ok(CheckCode::AdmissionWebhooks.finds(
        &findings.conclude()?,
        advice,
        "Every service behind a webhook that fails closed is up.",
        now,
    ))
}

async fn answers(inside: &Inside, namespace: &str, service: &str) -> Result<bool, Unseen> {
    const OWNER: &str = "kubernetes.io/service-name";
    let params = ListParams::default().labels(&format!("{OWNER}={service}"));
    let mut slices = inside.list::<EndpointSlice>(Some(namespace), params).await?;
    slices.retain(|slice| slice.labels().get(OWNER).is_some_and(|it| it == service));
    let mut endpoints = slices.into_iter().flat_map(|slice| slice.endpoints);
    if endpoints.any(|it| it.conditions.and_then(|it| it.ready) != Some(false)) {
        return Ok(true);
    }
    // A service that only names another host has no endpoints.
    let path = format!("/api/v1/namespaces/{}/services/{}", segment(namespace), segment(service));
    match inside.get::<Service>(&path).await {
        Err(Unseen::Missing(_)) => Ok(false),
        service => Ok(service?.spec.is_some_and(|spec| spec.external_name.is_some())),
    }
}
