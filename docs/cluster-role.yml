# These three ClusterRoles grant everything that Kratchet's in-cluster checks read. Bind them to the
# identity that Kratchet has in the cluster. Every cluster needs this first role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kratchet-checks
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  # To recognise add-ons by their images, and to see whether Karpenter's controller is running.
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list]}
  # To tell whether Karpenter and EKS Auto Mode nodes will follow the control plane. These rules have
  # no effect in a cluster without Karpenter's CRDs.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools], verbs: [list]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [list]}
---
# For the removed_api_manifests check, which lists objects whose old API versions Kubernetes removes.
# Each comment gives the minors that remove one. A cluster needs only the rules for minors later than
# its own, so a cluster on 1.32 or later does not need this role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kratchet-checks-before-1-32
rules:
  # 1.32, 1.29 and 1.26
  - {apiGroups: [flowcontrol.apiserver.k8s.io], resources: [flowschemas, prioritylevelconfigurations], verbs: [list]}
  # 1.27
  - {apiGroups: [storage.k8s.io], resources: [csistoragecapacities], verbs: [list]}
  # 1.26 and 1.25
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  # 1.25
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  # 1.22
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings, clusterroles, rolebindings, roles], verbs: [list]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csidrivers, csinodes, storageclasses, volumeattachments], verbs: [list]}
  # 1.16
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
# Also for the removed_api_manifests check: the beta APIs that 1.34 to 1.38 remove.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kratchet-checks-before-1-38
rules:
  # 1.38
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices], verbs: [list]}
  # 1.37
  - {apiGroups: [networking.k8s.io], resources: [ipaddresses, servicecidrs], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattributesclasses], verbs: [list]}
  # 1.34
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
