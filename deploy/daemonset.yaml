# Exports every node's cgroups, pods included, on port 5051. docs/agent.md explains it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: isometer-agent
  labels:
    app.kubernetes.io/name: isometer-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: isometer-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: isometer-agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "5051"
    spec:
      automountServiceAccountToken: false
      # A service named isometer would set ISOMETER_PORT, which the agent takes for an option.
      enableServiceLinks: false
      # The processes of other pods can be counted only from the host's pid namespace.
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          # Build it, and put your registry's name here:
          #   FROM node:22-bookworm-slim
          #   RUN npm install --global isometer
          image: isometer:0.1.0
          command: [isometer, agent]
          args: [--ip=0.0.0.0, --port=5051, --work-dir=/var/lib/isometer, --no-cgroup]
          ports:
            - name: http
              containerPort: 5051
          readinessProbe:
            httpGet: { path: /health, port: http }
          livenessProbe:
            httpGet: { path: /health, port: http }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 20m, memory: 96Mi }
            limits: { memory: 256Mi }
          securityContext:
            # Only a privileged pod shares the host's cgroup namespace, and so sees cgroups by their real paths.
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            - { name: work, mountPath: /var/lib/isometer }
            # Containers' names, images and pod labels are read from these. Keep that of your nodes' runtime.
            - {
                name: containerd,
                mountPath: /run/containerd/io.containerd.runtime.v2.task,
                readOnly: true,
                mountPropagation: HostToContainer,
              }
            - {
                name: cri-o,
                mountPath: /run/containers/storage/overlay-containers,
                readOnly: true,
                mountPropagation: HostToContainer,
              }
            - {
                name: docker,
                mountPath: /var/lib/docker/containers,
                readOnly: true,
                mountPropagation: HostToContainer,
              }
      volumes:
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: work
          emptyDir: {}
        # A node lacks the directories of other runtimes, and is given empty ones. None holds a runtime's socket.
        - name: containerd
          hostPath: { path: /run/containerd/io.containerd.runtime.v2.task, type: DirectoryOrCreate }
        - name: cri-o
          hostPath: { path: /run/containers/storage/overlay-containers, type: DirectoryOrCreate }
        - name: docker
          hostPath: { path: /var/lib/docker/containers, type: DirectoryOrCreate }
