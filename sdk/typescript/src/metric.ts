// The declarations of a plugin's metrics. They carry the names of their labels in their type, so the
// compiler checks each use.

export type MetricType = "counter" | "gauge" | "histogram";

export interface MetricOptions<L extends string = string> {
  readonly help: string;
  /** The names of its labels. The host adds `plugin`. */
  readonly labels?: readonly L[];
}

export interface HistogramOptions<
  L extends string = string,
> extends MetricOptions<L> {
  /** Upper bounds, ascending. Default: those of Prometheus. */
  readonly buckets?: readonly number[];
}

/** A metric with the labels `L`. List it in the plugin's `metrics`. */
export interface Metric<
  Type extends MetricType = MetricType,
  L extends string = string,
> extends MetricOptions<L> {
  readonly name: string;
  readonly type: Type;
}

/** The argument that gives each label its value. A metric without labels takes none. */
export type LabelValues<L extends string> = [L] extends [never]
  ? []
  : [labels: Readonly<Record<NoInfer<L>, string>>];

/** Declares a metric for `plan.count`. Its name ends in `_total`. */
export function counter<L extends string = never>(
  name: string,
  options: MetricOptions<L>,
): Metric<"counter", L> {
  return { name, type: "counter", ...options };
}

/** Declares a metric for `plan.setGauge`. */
export function gauge<L extends string = never>(
  name: string,
  options: MetricOptions<L>,
): Metric<"gauge", L> {
  return { name, type: "gauge", ...options };
}

/** Declares a metric for `plan.observe`. */
export function histogram<L extends string = never>(
  name: string,
  options: HistogramOptions<L>,
): Metric<"histogram", L> {
  return { name, type: "histogram", ...options };
}
