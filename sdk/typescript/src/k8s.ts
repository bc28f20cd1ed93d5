// The stable kinds of Kubernetes. Each name is a type and a `Kind`. The types are those of
// kubernetes-models, none of whose code reaches a module.

import type * as core from "kubernetes-models/v1";
import type * as admissionregistration from "kubernetes-models/admissionregistration.k8s.io/v1";
import type * as apiextensions from "kubernetes-models/apiextensions.k8s.io/v1";
import type * as apiregistration from "kubernetes-models/apiregistration.k8s.io/v1";
import type * as apps from "kubernetes-models/apps/v1";
import type * as autoscaling from "kubernetes-models/autoscaling/v2";
import type * as batch from "kubernetes-models/batch/v1";
import type * as certificates from "kubernetes-models/certificates.k8s.io/v1";
import type * as coordination from "kubernetes-models/coordination.k8s.io/v1";
import type * as discovery from "kubernetes-models/discovery.k8s.io/v1";
import type * as events from "kubernetes-models/events.k8s.io/v1";
import type * as flowcontrol from "kubernetes-models/flowcontrol.apiserver.k8s.io/v1";
import type * as networking from "kubernetes-models/networking.k8s.io/v1";
import type * as node from "kubernetes-models/node.k8s.io/v1";
import type * as policy from "kubernetes-models/policy/v1";
import type * as rbac from "kubernetes-models/rbac.authorization.k8s.io/v1";
import type * as scheduling from "kubernetes-models/scheduling.k8s.io/v1";
import type * as storage from "kubernetes-models/storage.k8s.io/v1";

import { kind } from "./kind.js";

export type {
  IAffinity as Affinity,
  IContainer as Container,
  IContainerPort as ContainerPort,
  IEnvVar as EnvVar,
  IPodSpec as PodSpec,
  IPodTemplateSpec as PodTemplateSpec,
  IProbe as Probe,
  IResourceRequirements as ResourceRequirements,
  IServicePort as ServicePort,
  IToleration as Toleration,
  IVolume as Volume,
  IVolumeMount as VolumeMount,
} from "kubernetes-models/v1";

export type ConfigMap = core.IConfigMap;
export const ConfigMap = kind<ConfigMap>("v1", "ConfigMap");
export type Endpoints = core.IEndpoints;
export const Endpoints = kind<Endpoints>("v1", "Endpoints");
export type LimitRange = core.ILimitRange;
export const LimitRange = kind<LimitRange>("v1", "LimitRange");
export type Namespace = core.INamespace;
export const Namespace = kind<Namespace>("v1", "Namespace");
export type Node = core.INode;
export const Node = kind<Node>("v1", "Node");
export type PersistentVolume = core.IPersistentVolume;
export const PersistentVolume = kind<PersistentVolume>(
  "v1",
  "PersistentVolume",
);
export type PersistentVolumeClaim = core.IPersistentVolumeClaim;
export const PersistentVolumeClaim = kind<PersistentVolumeClaim>(
  "v1",
  "PersistentVolumeClaim",
);
export type Pod = core.IPod;
export const Pod = kind<Pod>("v1", "Pod");
export type PodTemplate = core.IPodTemplate;
export const PodTemplate = kind<PodTemplate>("v1", "PodTemplate");
export type ReplicationController = core.IReplicationController;
export const ReplicationController = kind<ReplicationController>(
  "v1",
  "ReplicationController",
);
export type ResourceQuota = core.IResourceQuota;
export const ResourceQuota = kind<ResourceQuota>("v1", "ResourceQuota");
export type Secret = core.ISecret;
export const Secret = kind<Secret>("v1", "Secret");
export type Service = core.IService;
export const Service = kind<Service>("v1", "Service");
export type ServiceAccount = core.IServiceAccount;
export const ServiceAccount = kind<ServiceAccount>("v1", "ServiceAccount");

export type MutatingWebhookConfiguration =
  admissionregistration.IMutatingWebhookConfiguration;
export const MutatingWebhookConfiguration = kind<MutatingWebhookConfiguration>(
  "admissionregistration.k8s.io/v1",
  "MutatingWebhookConfiguration",
);
export type ValidatingAdmissionPolicy =
  admissionregistration.IValidatingAdmissionPolicy;
export const ValidatingAdmissionPolicy = kind<ValidatingAdmissionPolicy>(
  "admissionregistration.k8s.io/v1",
  "ValidatingAdmissionPolicy",
);
export type ValidatingAdmissionPolicyBinding =
  admissionregistration.IValidatingAdmissionPolicyBinding;
export const ValidatingAdmissionPolicyBinding =
  kind<ValidatingAdmissionPolicyBinding>(
    "admissionregistration.k8s.io/v1",
    "ValidatingAdmissionPolicyBinding",
  );
export type ValidatingWebhookConfiguration =
  admissionregistration.IValidatingWebhookConfiguration;
export const ValidatingWebhookConfiguration =
  kind<ValidatingWebhookConfiguration>(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
  );

export type CustomResourceDefinition = apiextensions.ICustomResourceDefinition;
export const CustomResourceDefinition = kind<CustomResourceDefinition>(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
);

export type APIService = apiregistration.IAPIService;
export const APIService = kind<APIService>(
  "apiregistration.k8s.io/v1",
  "APIService",
);

export type ControllerRevision = apps.IControllerRevision;
export const ControllerRevision = kind<ControllerRevision>(
  "apps/v1",
  "ControllerRevision",
);
export type DaemonSet = apps.IDaemonSet;
export const DaemonSet = kind<DaemonSet>("apps/v1", "DaemonSet");
export type Deployment = apps.IDeployment;
export const Deployment = kind<Deployment>("apps/v1", "Deployment");
export type ReplicaSet = apps.IReplicaSet;
export const ReplicaSet = kind<ReplicaSet>("apps/v1", "ReplicaSet");
export type StatefulSet = apps.IStatefulSet;
export const StatefulSet = kind<StatefulSet>("apps/v1", "StatefulSet");

export type HorizontalPodAutoscaler = autoscaling.IHorizontalPodAutoscaler;
export const HorizontalPodAutoscaler = kind<HorizontalPodAutoscaler>(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
);

export type CronJob = batch.ICronJob;
export const CronJob = kind<CronJob>("batch/v1", "CronJob");
export type Job = batch.IJob;
export const Job = kind<Job>("batch/v1", "Job");

export type CertificateSigningRequest = certificates.ICertificateSigningRequest;
export const CertificateSigningRequest = kind<CertificateSigningRequest>(
  "certificates.k8s.io/v1",
  "CertificateSigningRequest",
);

export type Lease = coordination.ILease;
export const Lease = kind<Lease>("coordination.k8s.io/v1", "Lease");

export type EndpointSlice = discovery.IEndpointSlice;
export const EndpointSlice = kind<EndpointSlice>(
  "discovery.k8s.io/v1",
  "EndpointSlice",
);

export type Event = events.IEvent;
export const Event = kind<Event>("events.k8s.io/v1", "Event");

export type FlowSchema = flowcontrol.IFlowSchema;
export const FlowSchema = kind<FlowSchema>(
  "flowcontrol.apiserver.k8s.io/v1",
  "FlowSchema",
);
export type PriorityLevelConfiguration =
  flowcontrol.IPriorityLevelConfiguration;
export const PriorityLevelConfiguration = kind<PriorityLevelConfiguration>(
  "flowcontrol.apiserver.k8s.io/v1",
  "PriorityLevelConfiguration",
);

export type IPAddress = networking.IIPAddress;
export const IPAddress = kind<IPAddress>("networking.k8s.io/v1", "IPAddress");
export type Ingress = networking.IIngress;
export const Ingress = kind<Ingress>("networking.k8s.io/v1", "Ingress");
export type IngressClass = networking.IIngressClass;
export const IngressClass = kind<IngressClass>(
  "networking.k8s.io/v1",
  "IngressClass",
);
export type NetworkPolicy = networking.INetworkPolicy;
export const NetworkPolicy = kind<NetworkPolicy>(
  "networking.k8s.io/v1",
  "NetworkPolicy",
);
export type ServiceCIDR = networking.IServiceCIDR;
export const ServiceCIDR = kind<ServiceCIDR>(
  "networking.k8s.io/v1",
  "ServiceCIDR",
);

export type RuntimeClass = node.IRuntimeClass;
export const RuntimeClass = kind<RuntimeClass>(
  "node.k8s.io/v1",
  "RuntimeClass",
);

export type PodDisruptionBudget = policy.IPodDisruptionBudget;
export const PodDisruptionBudget = kind<PodDisruptionBudget>(
  "policy/v1",
  "PodDisruptionBudget",
);

export type ClusterRole = rbac.IClusterRole;
export const ClusterRole = kind<ClusterRole>(
  "rbac.authorization.k8s.io/v1",
  "ClusterRole",
);
export type ClusterRoleBinding = rbac.IClusterRoleBinding;
export const ClusterRoleBinding = kind<ClusterRoleBinding>(
  "rbac.authorization.k8s.io/v1",
  "ClusterRoleBinding",
);
export type Role = rbac.IRole;
export const Role = kind<Role>("rbac.authorization.k8s.io/v1", "Role");
export type RoleBinding = rbac.IRoleBinding;
export const RoleBinding = kind<RoleBinding>(
  "rbac.authorization.k8s.io/v1",
  "RoleBinding",
);

export type PriorityClass = scheduling.IPriorityClass;
export const PriorityClass = kind<PriorityClass>(
  "scheduling.k8s.io/v1",
  "PriorityClass",
);

export type CSIDriver = storage.ICSIDriver;
export const CSIDriver = kind<CSIDriver>("storage.k8s.io/v1", "CSIDriver");
export type CSINode = storage.ICSINode;
export const CSINode = kind<CSINode>("storage.k8s.io/v1", "CSINode");
export type CSIStorageCapacity = storage.ICSIStorageCapacity;
export const CSIStorageCapacity = kind<CSIStorageCapacity>(
  "storage.k8s.io/v1",
  "CSIStorageCapacity",
);
export type StorageClass = storage.IStorageClass;
export const StorageClass = kind<StorageClass>(
  "storage.k8s.io/v1",
  "StorageClass",
);
export type VolumeAttachment = storage.IVolumeAttachment;
export const VolumeAttachment = kind<VolumeAttachment>(
  "storage.k8s.io/v1",
  "VolumeAttachment",
);
