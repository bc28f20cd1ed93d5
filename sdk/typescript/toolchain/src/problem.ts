/** Something that the plugin's author can fix. Its message says what and how. */
export class Problem extends Error {}
