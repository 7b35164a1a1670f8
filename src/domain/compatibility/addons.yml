# The Kubernetes minors that each add-on's releases run on, for the check addon_compatibility.
# docs/addons.md describes the format, and how to extend or replace this file without a rebuild.
#
# The ranges are the ones that each project publishes, at the source named above it. Releases whose
# range ends before 1.29 are left out.
date: 2026-08-22
addons:
  # github.com/argoproj/argo-cd
  argo-cd:
    images: [argoproj/argocd]
    releases:
      2.11: {min: 1.25, max: 1.29}
      2.12: {min: 1.26, max: 1.29}
      2.13: {min: 1.27, max: 1.30}
      2.14: {min: 1.28, max: 1.31}
      3.0: {min: 1.29, max: 1.32}
      3.1: {min: 1.31, max: 1.34, newest_patch_only: true}
      3.2: {min: 1.31, max: 1.34}
      3.3: {min: 1.32, max: 1.35, newest_patch_only: true}
      3.4: {min: 1.32, max: 1.35}
      3.5: {min: 1.33, max: 1.36}
  # github.com/kubernetes-sigs/aws-load-balancer-controller
  aws-load-balancer-controller:
    images: [eks/aws-load-balancer-controller]
    releases:
      2.4: {min: 1.19}
      2.5: {min: 1.22}
      2.6: {min: 1.22}
      2.7: {min: 1.22}
      2.8: {min: 1.22}
      2.9: {min: 1.22}
      2.10: {min: 1.22}
      2.11: {min: 1.22}
      2.12: {min: 1.22}
      2.13: {min: 1.22}
      2.14: {min: 1.22}
      2.15: {min: 1.22}
      2.16: {min: 1.22}
      2.17: {min: 1.22}
      3.0: {min: 1.22}
      3.1: {min: 1.22}
      3.2: {min: 1.22}
      3.3: {min: 1.22}
      3.4: {min: 1.22}
      3.5: {min: 1.22}
  # github.com/tigera/docs
  calico:
    images: [calico/node]
    app_names: [calico-node]
    releases:
      3.27: {min: 1.27, max: 1.29}
      3.28: {min: 1.27, max: 1.30}
      3.29: {min: 1.29, max: 1.32}
      3.30: {min: 1.31, max: 1.35}
      3.31: {min: 1.32, max: 1.35}
      3.32: {min: 1.34, max: 1.36}
  # github.com/cert-manager/website
  cert-manager:
    images: [jetstack/cert-manager-controller]
    releases:
      1.12: {min: 1.22, max: 1.32}
      # Unlike the long-term release 1.12, this one stops somewhere before 1.29.
      1.13: {max: 1.28}
      1.14: {min: 1.24, max: 1.31}
      1.15: {min: 1.25, max: 1.32}
      1.16: {min: 1.25, max: 1.32}
      1.17: {min: 1.29, max: 1.33}
      1.18: {min: 1.29, max: 1.33}
      1.19: {min: 1.31, max: 1.35}
      1.20: {min: 1.32, max: 1.35}
      1.21: {min: 1.33, max: 1.36}
  # github.com/cilium/cilium, and github.com/pluralsh/console before 1.18
  cilium:
    date: 2026-09-16
    images: [cilium/cilium]
    releases:
      1.15: {min: 1.26, max: 1.29}
      1.16: {min: 1.27, max: 1.30}
      1.17: {min: 1.29, max: 1.32}
      1.18: {min: 1.30, max: 1.33}
  # github.com/cloudnative-pg/cloudnative-pg
  cloudnative-pg:
    images: [cloudnative-pg/cloudnative-pg]
    releases:
      1.23: {min: 1.27, max: 1.29}
      1.24: {min: 1.28, max: 1.31}
      1.25: {min: 1.29, max: 1.32}
      1.26: {min: 1.30, max: 1.33}
      1.27: {min: 1.31, max: 1.33}
      1.28: {min: 1.32, max: 1.35, newest_patch_only: true}
      1.29: {min: 1.33, max: 1.35}
      1.30: {min: 1.34, max: 1.36}
  # github.com/kubernetes/autoscaler
  cluster-autoscaler:
    images: [autoscaling/cluster-autoscaler]
    note: its minor is meant to equal the cluster's
    releases:
      1.29: {min: 1.29, max: 1.29}
      1.30: {min: 1.30, max: 1.30}
      1.31: {min: 1.31, max: 1.31}
      1.32: {min: 1.32, max: 1.32}
      1.33: {min: 1.33, max: 1.33}
      1.34: {min: 1.34, max: 1.34}
      1.35: {min: 1.35, max: 1.35}
      1.36: {min: 1.36, max: 1.36}
  # github.com/projectcontour/contour
  contour:
    images: [projectcontour/contour]
    releases:
      1.28: {min: 1.27, max: 1.29}
      1.29: {min: 1.27, max: 1.29}
      1.30: {min: 1.28, max: 1.30}
      1.31: {min: 1.30, max: 1.32}
      1.32: {min: 1.31, max: 1.33}
      1.33: {min: 1.32, max: 1.34}
  # github.com/envoyproxy/gateway
  envoy-gateway:
    images: [envoyproxy/gateway]
    app_names: [envoy-gateway]
    releases:
      1.0: {min: 1.26, max: 1.29}
      1.1: {min: 1.27, max: 1.30}
      1.2: {min: 1.28, max: 1.31}
      1.3: {min: 1.29, max: 1.32}
      1.4: {min: 1.30, max: 1.33}
      1.5: {min: 1.30, max: 1.33}
      1.6: {min: 1.30, max: 1.33}
      1.7: {min: 1.32, max: 1.35}
      1.8: {min: 1.32, max: 1.35}
      1.9: {min: 1.33, max: 1.36}
  # github.com/external-secrets/external-secrets
  external-secrets:
    images: [external-secrets/external-secrets]
    releases:
      0.9: {min: 1.19, max: 1.30}
      0.10: {min: 1.19, max: 1.31}
      0.11: {min: 1.19, max: 1.31}
      0.12: {min: 1.19, max: 1.31}
      0.13: {min: 1.19, max: 1.31}
      0.14: {min: 1.32, max: 1.32}
      0.15: {min: 1.32, max: 1.32}
      0.16: {min: 1.32, max: 1.32}
      0.17: {min: 1.33, max: 1.33}
      0.18: {min: 1.33, max: 1.33}
      0.19: {min: 1.33, max: 1.33}
      0.20: {min: 1.34, max: 1.34}
      1.0: {min: 1.34, max: 1.34}
      1.1: {min: 1.34, max: 1.34}
      1.2: {min: 1.34, max: 1.34}
      1.3: {min: 1.34, max: 1.34}
      2.0: {min: 1.34, max: 1.35}
      2.1: {min: 1.34, max: 1.35}
      2.2: {min: 1.34, max: 1.35}
      2.3: {min: 1.34, max: 1.35}
      2.4: {min: 1.34, max: 1.35}
      2.5: {min: 1.34, max: 1.35}
      2.6: {min: 1.34, max: 1.35}
      2.7: {min: 1.35, max: 1.35}
      2.8: {min: 1.35, max: 1.36}
      2.9: {min: 1.36, max: 1.36}
  # github.com/fluxcd/website
  flux:
    images: [fluxcd/source-controller]
    # Each controller has version numbers of its own.
    version_from: label
    releases:
      2.3: {min: 1.28, max: 1.30}
      2.4: {min: 1.29, max: 1.31}
      2.5: {min: 1.30, max: 1.32}
      2.6: {min: 1.31, max: 1.33}
      2.7: {min: 1.32, max: 1.34}
      2.8: {min: 1.33, max: 1.35}
      2.9: {min: 1.34, max: 1.36}
  # github.com/open-policy-agent/gatekeeper
  gatekeeper:
    images: [openpolicyagent/gatekeeper]
    required_labels: {gatekeeper.sh/system: "yes"}
    past_range: inform
    note: it publishes no range, and these are only the versions in its CI
    releases:
      3.16: {min: 1.26, max: 1.29}
      3.17: {min: 1.27, max: 1.30}
      3.18: {min: 1.30, max: 1.33, newest_patch_only: true}
      3.19: {min: 1.30, max: 1.33, newest_patch_only: true}
      3.20: {min: 1.30, max: 1.33}
      3.21: {min: 1.31, max: 1.33}
      3.22: {min: 1.31, max: 1.33}
      3.23: {min: 1.31, max: 1.33}
  # github.com/kubernetes/ingress-nginx
  ingress-nginx:
    images: [ingress-nginx/controller, ingress-nginx/controller-chroot]
    app_names: [ingress-nginx]
    retired: March 2026
    releases:
      1.9: {min: 1.25, max: 1.29}
      1.10: {min: 1.26, max: 1.29}
      1.10.1: {min: 1.26, max: 1.30}
      1.11: {min: 1.26, max: 1.30}
      1.12: {min: 1.28, max: 1.32}
      1.13: {min: 1.29, max: 1.33}
      1.14: {min: 1.30, max: 1.34}
      1.15: {min: 1.31, max: 1.35}
  # github.com/istio/istio.io, and endoflife.date for 1.23 to 1.25
  istio:
    images: [istio/pilot]
    app_names: [istiod]
    releases:
      1.20: {min: 1.25, max: 1.29}
      1.21: {min: 1.26, max: 1.29}
      1.22: {min: 1.27, max: 1.30}
      1.23: {min: 1.27, max: 1.30}
      1.24: {min: 1.28, max: 1.31}
      1.25: {min: 1.29, max: 1.32}
      1.26: {min: 1.29, max: 1.33}
      1.27: {min: 1.29, max: 1.33}
      1.28: {min: 1.30, max: 1.34}
      1.29: {min: 1.31, max: 1.35}
      1.30: {min: 1.32, max: 1.36}
  # github.com/aws/karpenter-provider-aws, and endoflife.date for 1.15
  karpenter:
    date: 2026-10-10
    images: [karpenter/controller]
    # The ranges are the AWS provider's.
    other_products: [aks/karpenter/controller]
    app_names: [karpenter]
    past_range: fail
    releases:
      0.34: {min: 1.23, max: 1.29}
      0.35: {min: 1.23, max: 1.29}
      0.36: {min: 1.23, max: 1.29}
      0.37: {min: 1.23, max: 1.30}
      1.0: {min: 1.25, max: 1.30}
      1.0.5: {min: 1.25, max: 1.31}
      1.1: {min: 1.25, max: 1.31}
      1.2: {min: 1.25, max: 1.32}
      1.3: {min: 1.25, max: 1.32}
      1.4: {min: 1.25, max: 1.32}
      1.5: {min: 1.26, max: 1.33}
      1.6: {min: 1.26, max: 1.33}
      1.6.6: {min: 1.26, max: 1.34}
      1.7: {min: 1.26, max: 1.33}
      1.7.4: {min: 1.26, max: 1.34}
      1.8: {min: 1.26, max: 1.34}
      1.9: {min: 1.26, max: 1.35}
      1.10: {min: 1.26, max: 1.35}
      1.11: {min: 1.26, max: 1.35}
      1.12: {min: 1.26, max: 1.35}
      1.13: {min: 1.26, max: 1.36}
      1.14: {min: 1.26, max: 1.36}
      1.15: {max: 1.37}
  # github.com/kedacore/keda-docs
  keda:
    images: [kedacore/keda]
    releases:
      2.13: {min: 1.27, max: 1.29}
      2.14: {min: 1.27, max: 1.29}
      2.15: {min: 1.28, max: 1.30}
      2.16: {min: 1.29, max: 1.31}
      2.17: {min: 1.30, max: 1.32}
      2.18: {min: 1.31, max: 1.33}
      2.19: {min: 1.32, max: 1.34}
      2.20: {min: 1.33, max: 1.35}
  # github.com/knative/community
  knative:
    images: [knative.dev/serving/cmd/controller]
    app_names: [knative-serving]
    releases:
      1.13: {min: 1.27}
      1.14: {min: 1.28}
      1.15: {min: 1.28}
      1.16: {min: 1.29}
      1.17: {min: 1.30}
      1.18: {min: 1.31}
      1.19: {min: 1.32}
      1.20: {min: 1.32}
      1.21: {min: 1.33}
      1.22: {min: 1.34}
  # github.com/kubernetes/kube-state-metrics
  kube-state-metrics:
    images: [kube-state-metrics/kube-state-metrics]
    past_range: inform
    note: that is its client library's version, and others work as a rule
    releases:
      2.12: {min: 1.29, max: 1.29}
      2.13: {min: 1.30, max: 1.30}
      2.14: {min: 1.31, max: 1.31}
      2.15: {min: 1.32, max: 1.32}
      2.16: {min: 1.32, max: 1.32}
      2.17: {min: 1.33, max: 1.33}
      2.18: {min: 1.34, max: 1.34}
      2.19: {min: 1.35, max: 1.35}
      2.20: {min: 1.36, max: 1.36}
  # github.com/kyverno/website, and endoflife.date for 1.19
  kyverno:
    images: [kyverno/kyverno]
    releases:
      1.12: {min: 1.26, max: 1.29}
      1.13: {min: 1.28, max: 1.31}
      1.14: {min: 1.29, max: 1.32}
      1.15: {min: 1.30, max: 1.33}
      1.16: {min: 1.31, max: 1.34}
      1.17: {min: 1.32, max: 1.35}
      1.18: {min: 1.33, max: 1.35}
      1.19: {min: 1.33, max: 1.35}
  # github.com/linkerd/website
  linkerd:
    images: [linkerd/controller]
    app_names: [linkerd]
    tag_prefixes: [stable-, enterprise-]
    # Other edge builds have no stated range.
    tags: {edge-24.2.4: 2.15, edge-24.8.2: 2.16, edge-24.11.8: 2.17, edge-25.4.4: 2.18, edge-25.10.7: 2.19, edge-26.6.3: 2.20}
    releases:
      2.15: {min: 1.22, max: 1.29}
      2.16: {min: 1.22, max: 1.29}
      2.17: {min: 1.22, max: 1.31}
      2.18: {min: 1.22, max: 1.32}
      2.19: {min: 1.22, max: 1.35}
      2.20: {min: 1.31, max: 1.35}
  # github.com/longhorn/website
  longhorn:
    images: [longhornio/longhorn-manager]
    releases:
      1.6: {min: 1.29, max: 1.31, newest_patch_only: true}
      1.7: {min: 1.30, max: 1.32, newest_patch_only: true}
      1.8: {min: 1.31, max: 1.33, newest_patch_only: true}
      1.9: {min: 1.31, max: 1.33}
      1.10: {min: 1.30, max: 1.33}
      1.11: {min: 1.34, max: 1.36, newest_patch_only: true}
      1.12: {min: 1.33, max: 1.36}
  # github.com/kubernetes-sigs/metrics-server
  metrics-server:
    images: [metrics-server/metrics-server]
    releases:
      0.6: {min: 1.25}
      0.7: {min: 1.27}
      0.8: {min: 1.31}
      0.9: {min: 1.34}
  # github.com/rook/rook
  rook:
    images: [rook/ceph]
    app_names: [rook-ceph-operator]
    releases:
      1.13: {min: 1.23, max: 1.29}
      1.14: {min: 1.25, max: 1.30, newest_patch_only: true}
      1.15: {min: 1.26, max: 1.31}
      1.16: {min: 1.27, max: 1.32}
      1.17: {min: 1.28, max: 1.33, newest_patch_only: true}
      1.18: {min: 1.29, max: 1.34, newest_patch_only: true}
      1.19: {min: 1.30, max: 1.35}
      1.20: {min: 1.31, max: 1.36}
  # github.com/strimzi/strimzi.github.io
  strimzi:
    images: [strimzi/operator]
    app_names: [strimzi, strimzi-cluster-operator]
    crashes: {through: 0.45.0, on: 1.33, unless_env: STRIMZI_KUBERNETES_VERSION}
    releases:
      0.39: {min: 1.21, max: 1.29}
      0.40: {min: 1.23, max: 1.29}
      0.41: {min: 1.23, max: 1.30}
      0.42: {min: 1.23, max: 1.30}
      0.43: {min: 1.23, max: 1.31}
      0.44: {min: 1.25, max: 1.31}
      0.45: {min: 1.25, max: 1.31}
      0.45.1: {min: 1.25, max: 1.33}
      0.45.2: {min: 1.25, max: 1.35}
      0.46: {min: 1.25, max: 1.33}
      0.47: {min: 1.25, max: 1.33}
      0.48: {min: 1.27, max: 1.34}
      0.49: {min: 1.27, max: 1.34}
      0.50: {min: 1.27, max: 1.35}
      0.51: {min: 1.30, max: 1.35}
      1.0: {min: 1.30, max: 1.36}
      1.1: {min: 1.30, max: 1.36}
      1.2: {min: 1.30, max: 1.36}
  # github.com/vmware-tanzu/velero
  velero:
    images: [velero/velero]
    past_range: inform
    note: it expects to work on every version from 1.18
    releases:
      1.14: {min: 1.27, max: 1.29}
      1.15: {min: 1.28, max: 1.31}
      1.16: {min: 1.31, max: 1.33}
      1.17: {min: 1.31, max: 1.34}
      1.18: {min: 1.33, max: 1.35}
