/** Closing it stops the sampling and takes the metrics away. */
export interface Registration extends Disposable {
  close(): void;
}

export const registrationOf = (close: () => void): Registration => ({ close, [Symbol.dispose]: close });
