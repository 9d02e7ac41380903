declare module 'node-gyp-build' {
  /** The addon of a package: its own build, or else the prebuild for this machine. */
  export function path(packageRoot: string): string;
}
