apiVersion: apps/v1
kind: Deployment
metadata: {name: reseat, namespace: reseat}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: reseat, app.kubernetes.io/instance: reseat}
  template:
    metadata:
      annotations:
        reseat.dev/enabled: "false"
    spec:
      serviceAccountName: reseat
      automountServiceAccountToken: true
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: reseat, app.kubernetes.io/instance: reseat}
      containers:
        - name: reseat
          image: localhost/reseat:dev
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --state-namespace=$(POD_NAMESPACE)
            - --namespace-mode=opt-in
            - --eviction-qps=1
            - --eviction-burst=5
            - --settle-time=3s
            - --logging-format=text
            - --v=0
            - --leader-elect
            - --leader-elect-lease-duration=15s
            - --leader-elect-renew-deadline=10s
            - --leader-elect-retry-period=2s
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: metrics, containerPort: 10258}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /healthz}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: v1
kind: Service
metadata: {name: reseat, namespace: reseat}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: reseat, app.kubernetes.io/instance: reseat}
  ports:
    - {name: metrics, port: 10258, targetPort: metrics, appProtocol: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: reseat, namespace: reseat}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: reseat, app.kubernetes.io/instance: reseat}
