apiVersion: batch/v1
kind: CronJob
metadata: {name: reseat, namespace: reseat}
spec:
  schedule: "*/10 * * * *"
  suspend: false
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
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
          restartPolicy: Never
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
                - --once
                - --timeout=10m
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
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              terminationMessagePolicy: FallbackToLogsOnError
