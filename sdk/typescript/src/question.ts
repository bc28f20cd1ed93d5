// What a snapshot can ask the API server, and the answers.

import type {
  ISubjectAccessReviewSpec,
  ISubjectAccessReviewStatus,
} from "kubernetes-models/authorization.k8s.io/v1";

/** The questions that a controller may ask. */
export interface Questions {
  /** The ServiceAccounts that `snapshot.token` may name, or `*` for any. */
  tokens?: readonly string[];
  /** Allows `snapshot.reviewAccess`. */
  accessReviews?: boolean;
  /** Allows `snapshot.podLog`. */
  podLogs?: boolean;
}

export interface TokenOptions {
  /** Default: the reconciled object's. */
  namespace?: string;
  audiences?: readonly string[];
  expirationSeconds?: number;
}

export interface Token {
  token: string;
  /** In RFC 3339, which `new Date` reads. */
  expirationTimestamp: string;
}

/** The `spec` of a SubjectAccessReview. */
export type AccessReviewSpec = ISubjectAccessReviewSpec;
/** The `status` of a SubjectAccessReview. */
export type AccessReviewStatus = ISubjectAccessReviewStatus;

export interface PodLogOptions {
  /** Default: the reconciled object's. */
  namespace?: string;
  container?: string;
  /** Default: 100. */
  tailLines?: number;
  /** The log of the container's previous run. */
  previous?: boolean;
}
