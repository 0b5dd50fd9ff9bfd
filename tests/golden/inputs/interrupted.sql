BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'labctl','format_1','2026-12-26 09:01:27.293156+00:00');
CREATE TABLE cores (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,                        -- may be the load host
    time REAL NOT NULL,
    run INTEGER,
    cpus TEXT NOT NULL,                        -- such as 0-3,8
    shares BLOB NOT NULL,                      -- zlib of a percent for each CPU: all user, system, irq, iowait, steal
    context_switches_per_s REAL NOT NULL
);
CREATE TABLE experiments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    imported INTEGER NOT NULL,
    recipe TEXT NOT NULL,                      -- JSON, whole and resolved
    seed INTEGER,
    rounds INTEGER,
    margin REAL NOT NULL,
    baseline TEXT NOT NULL,
    command TEXT NOT NULL,
    ssh_config TEXT,
    version TEXT NOT NULL,
    warnings TEXT NOT NULL,                    -- JSON
    note TEXT NOT NULL DEFAULT '',
    started REAL NOT NULL,
    stop_requested INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "experiments" VALUES(1,'command','',0,'{"name":"command","description":"","rounds":4,"margin":0.02,"skip_unsupported":false,"load_host":null,"cases":[{"name":"echo","kind":"command","params":{"warmup":0.0,"duration":1.0,"run":"echo rate 100; echo total 100","prepare":"","setup":"","teardown":"","server_pid":"","metrics":[{"name":"ops_per_s","pattern":"^total (\\d+)","better":"higher","take":"last","factor":1.0}],"sample":"^rate (?P<rate>\\d+)","timeout":null,"clients":1,"variant":"","env":{},"generator_cpus":null},"server":{"programs":null,"version":null,"data_dir":null,"cpus":null,"settings":{},"listen":null,"port":null,"address":null,"user":null,"restart":null}}],"toggles":{},"profiles":[{"name":"as-is","toggles":{}},{"name":"second","toggles":{}},{"name":"third","toggles":{}}]}',7,4,0.02,'as-is','labctl run command.toml --seed 7','/dev/null','0.1.0','[]','',1.79827568737393951418e+09,0);
INSERT INTO "experiments" VALUES(2,'servers','',0,'{"name":"servers","description":"","rounds":2,"margin":0.02,"skip_unsupported":false,"load_host":null,"cases":[{"name":"pgbench","kind":"pgbench","params":{"warmup":0.0,"duration":1.0,"prewarm":true,"drop_caches":false,"timeout":120.0,"size":null,"scale":1,"clients":1,"reset":null,"mode":null,"scripts":[],"setup":null,"threads":null,"protocol":"simple","transport":null,"rate":null,"sampling":null,"generator_cpus":null},"server":{"programs":null,"version":null,"data_dir":null,"cpus":null,"settings":{"shared_buffers":"48MB","fsync":false},"listen":null,"port":null,"address":null,"user":null,"restart":null}},{"name":"kv","kind":"kv","params":{"warmup":0.0,"duration":1.0,"rate":"10%","arrivals":"even","read_percent":80,"keys":100,"value_size":1024,"clients":2,"processes":null,"transport":null,"generator_cpus":null,"python":null,"timeout":10.0},"server":{"programs":null,"version":null,"data_dir":null,"cpus":null,"settings":{},"listen":null,"port":null,"address":null,"user":null,"restart":null}}],"toggles":{},"profiles":[{"name":"as-is","toggles":{}}]}',7,2,0.02,'as-is','labctl run servers.toml --seed 7','/dev/null','0.1.0','[]','',1.79827568927938556677e+09,0);
CREATE TABLE host_values (                     -- what changes while an experiment runs
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    name TEXT NOT NULL,                        -- progress, facts or kept
    value TEXT NOT NULL,                       -- JSON
    UNIQUE (experiment, host, name)
);
INSERT INTO "host_values" VALUES(1,'local','owner','"lab@controller (experiment 1 of 2026-12-26 09:01:27.373940)"');
INSERT INTO "host_values" VALUES(1,'local','facts','{"arch":"x86_64","vendor":"GenuineIntel","model":"Intel Core Processor (Haswell, no TSX)","cpus":1,"sockets":1,"cores":1,"flags":[],"bugs":["cpu_meltdown","spectre_v1","spectre_v2","spec_store_bypass","l1tf","mds","swapgs","itlb_multihit","srbds","mmio_unknown","bhi","its"],"microcode":"0x1","firmware":"QEMU 1.16.2-debian-1.16.2-1 04/01/2014","os":"Debian GNU/Linux 12 (bookworm)","kernel":"6.1.0-59-cloud-amd64","cmdline":"BOOT_IMAGE=/boot/vmlinuz-6.1.0-59-cloud-amd64 root=/dev/vda11 ro rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable quiet","vulnerabilities":{"mds":{"state":"vulnerable","text":"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown"},"spec_store_bypass":{"state":"vulnerable","text":"Vulnerable"},"mmio_stale_data":{"state":"unknown","text":"Unknown: No mitigations"},"srbds":{"state":"unknown","text":"Unknown: Dependent on hypervisor status"},"indirect_target_selection":{"state":"mitigated","text":"Mitigation: Aligned branch/return thunks"},"itlb_multihit":{"state":"mitigated","text":"KVM: Mitigation: VMX unsupported"},"l1tf":{"state":"mitigated","text":"Mitigation: PTE Inversion"},"meltdown":{"state":"mitigated","text":"Mitigation: PTI"},"spectre_v1":{"state":"mitigated","text":"Mitigation: usercopy/swapgs barriers and __user pointer sanitization"},"spectre_v2":{"state":"mitigated","text":"Mitigation: Retpolines; STIBP: disabled; RSB filling; PBRSB-eIBRS: Not affected; BHI: Retpoline"},"gather_data_sampling":{"state":"not_affected","text":"Not affected"},"reg_file_data_sampling":{"state":"not_affected","text":"Not affected"},"retbleed":{"state":"not_affected","text":"Not affected"},"spec_rstack_overflow":{"state":"not_affected","text":"Not affected"},"tsa":{"state":"not_affected","text":"Not affected"},"tsx_async_abort":{"state":"not_affected","text":"Not affected"},"vmscape":{"state":"not_affected","text":"Not affected"}},"virtualisation":"qemu","container":null,"smt":"notsupported","governor":null,"turbo":null,"thp":"always","hugepages":0,"hugepage_bytes":2097152,"memory_bytes":1020522496,"speculation":{"Speculation_Store_Bypass":"vulnerable","SpeculationIndirectBranch":"always enabled"},"hostname":"guest","machine_id":"bb35dafaa09147b7b5f449b39642b0d7","boot_id":"521e8455-05bf-467c-bd2d-42c31e5f67f8","uid":1000,"files":{}}');
INSERT INTO "host_values" VALUES(1,'local','rounds','{"rounds_done":1,"given_up":{}}');
INSERT INTO "host_values" VALUES(1,'local','kept','{}');
INSERT INTO "host_values" VALUES(1,'local','progress','{"step":"starting","round":2,"profile":"as-is","verified":false,"case":"echo","run":5,"unit":"ops/s","runs_done":4,"runs_total":12,"ends":1798275689.269812}');
INSERT INTO "host_values" VALUES(2,'local','owner','"lab@controller (experiment 2 of 2026-12-26 09:01:29.279386)"');
INSERT INTO "host_values" VALUES(2,'local','facts','{"arch":"x86_64","vendor":"GenuineIntel","model":"Intel Core Processor (Haswell, no TSX)","cpus":1,"sockets":1,"cores":1,"flags":[],"bugs":["cpu_meltdown","spectre_v1","spectre_v2","spec_store_bypass","l1tf","mds","swapgs","itlb_multihit","srbds","mmio_unknown","bhi","its"],"microcode":"0x1","firmware":"QEMU 1.16.2-debian-1.16.2-1 04/01/2014","os":"Debian GNU/Linux 12 (bookworm)","kernel":"6.1.0-59-cloud-amd64","cmdline":"BOOT_IMAGE=/boot/vmlinuz-6.1.0-59-cloud-amd64 root=/dev/vda11 ro rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable quiet","vulnerabilities":{"mds":{"state":"vulnerable","text":"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown"},"spec_store_bypass":{"state":"vulnerable","text":"Vulnerable"},"mmio_stale_data":{"state":"unknown","text":"Unknown: No mitigations"},"srbds":{"state":"unknown","text":"Unknown: Dependent on hypervisor status"},"indirect_target_selection":{"state":"mitigated","text":"Mitigation: Aligned branch/return thunks"},"itlb_multihit":{"state":"mitigated","text":"KVM: Mitigation: VMX unsupported"},"l1tf":{"state":"mitigated","text":"Mitigation: PTE Inversion"},"meltdown":{"state":"mitigated","text":"Mitigation: PTI"},"spectre_v1":{"state":"mitigated","text":"Mitigation: usercopy/swapgs barriers and __user pointer sanitization"},"spectre_v2":{"state":"mitigated","text":"Mitigation: Retpolines; STIBP: disabled; RSB filling; PBRSB-eIBRS: Not affected; BHI: Retpoline"},"gather_data_sampling":{"state":"not_affected","text":"Not affected"},"reg_file_data_sampling":{"state":"not_affected","text":"Not affected"},"retbleed":{"state":"not_affected","text":"Not affected"},"spec_rstack_overflow":{"state":"not_affected","text":"Not affected"},"tsa":{"state":"not_affected","text":"Not affected"},"tsx_async_abort":{"state":"not_affected","text":"Not affected"},"vmscape":{"state":"not_affected","text":"Not affected"}},"virtualisation":"qemu","container":null,"smt":"notsupported","governor":null,"turbo":null,"thp":"always","hugepages":0,"hugepage_bytes":2097152,"memory_bytes":1020522496,"speculation":{"Speculation_Store_Bypass":"vulnerable","SpeculationIndirectBranch":"always enabled"},"hostname":"guest","machine_id":"bb35dafaa09147b7b5f449b39642b0d7","boot_id":"521e8455-05bf-467c-bd2d-42c31e5f67f8","uid":1000,"files":{}}');
INSERT INTO "host_values" VALUES(2,'local','rounds','{"rounds_done":1,"given_up":{}}');
INSERT INTO "host_values" VALUES(2,'local','kept','{"programs postgresql postgres 9.5":{"folder":"/usr/lib/postgresql/15/bin","build":"postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)","pins":""},"postgres shared_buffers":4294967296,"postgres scale pgbench":1,"programs python python3 3.6":{"folder":"/usr/bin","build":"Python 3.11.2","pins":""},"programs valkey-server valkey-server 7.2":{"folder":"/home/lab/.labctl/programs/valkey-server-newest-f6422cff0b/bin","build":"Valkey server v=9.1.0 sha=30d80890:0 malloc=jemalloc-5.3.0 bits=64 build=a5de052e7c81c00a","pins":"_openmp_mutex=4.5=20_gnu ca-certificates=2026.10.18=hbd8a1cb_0 libgcc=16.2.0=ha9f2e26_7 libgomp=16.2.0=he0feb66_7 openssl=3.6.5=h781a0a9_0 valkey-server=9.1.0=h519b1b1_0"},"kv peak 8a1b16a6b04d":49803}');
INSERT INTO "host_values" VALUES(2,'local','progress','{"step":"starting","round":2,"profile":"as-is","verified":true,"case":"kv","run":9,"unit":"ops/s","runs_done":3,"runs_total":4,"ends":1798275696.8087127}');
CREATE TABLE hosts (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    status TEXT NOT NULL,
    restored INTEGER NOT NULL,
    error TEXT,
    ended REAL,
    profiles TEXT NOT NULL,                    -- JSON
    warnings TEXT NOT NULL,                    -- JSON
    facts TEXT NOT NULL,                       -- JSON, as found
    plan TEXT NOT NULL,                        -- JSON
    survey TEXT NOT NULL,                      -- JSON
    UNIQUE (experiment, host)
);
INSERT INTO "hosts" VALUES(1,'local','running',1,NULL,NULL,'[{"name":"as-is","toggles":{}},{"name":"second","toggles":{}},{"name":"third","toggles":{}}]','["second comes to the same state as as-is, so it measures noise","third comes to the same state as as-is, so it measures noise"]','{"arch":"x86_64","vendor":"GenuineIntel","model":"Intel Core Processor (Haswell, no TSX)","cpus":1,"sockets":1,"cores":1,"flags":[],"bugs":["cpu_meltdown","spectre_v1","spectre_v2","spec_store_bypass","l1tf","mds","swapgs","itlb_multihit","srbds","mmio_unknown","bhi","its"],"microcode":"0x1","firmware":"QEMU 1.16.2-debian-1.16.2-1 04/01/2014","os":"Debian GNU/Linux 12 (bookworm)","kernel":"6.1.0-59-cloud-amd64","cmdline":"BOOT_IMAGE=/boot/vmlinuz-6.1.0-59-cloud-amd64 root=/dev/vda11 ro rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable quiet","vulnerabilities":{"mds":{"state":"vulnerable","text":"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown"},"spec_store_bypass":{"state":"vulnerable","text":"Vulnerable"},"mmio_stale_data":{"state":"unknown","text":"Unknown: No mitigations"},"srbds":{"state":"unknown","text":"Unknown: Dependent on hypervisor status"},"indirect_target_selection":{"state":"mitigated","text":"Mitigation: Aligned branch/return thunks"},"itlb_multihit":{"state":"mitigated","text":"KVM: Mitigation: VMX unsupported"},"l1tf":{"state":"mitigated","text":"Mitigation: PTE Inversion"},"meltdown":{"state":"mitigated","text":"Mitigation: PTI"},"spectre_v1":{"state":"mitigated","text":"Mitigation: usercopy/swapgs barriers and __user pointer sanitization"},"spectre_v2":{"state":"mitigated","text":"Mitigation: Retpolines; STIBP: disabled; RSB filling; PBRSB-eIBRS: Not affected; BHI: Retpoline"},"gather_data_sampling":{"state":"not_affected","text":"Not affected"},"reg_file_data_sampling":{"state":"not_affected","text":"Not affected"},"retbleed":{"state":"not_affected","text":"Not affected"},"spec_rstack_overflow":{"state":"not_affected","text":"Not affected"},"tsa":{"state":"not_affected","text":"Not affected"},"tsx_async_abort":{"state":"not_affected","text":"Not affected"},"vmscape":{"state":"not_affected","text":"Not affected"}},"virtualisation":"qemu","container":null,"smt":"notsupported","governor":null,"turbo":null,"thp":"always","hugepages":0,"hugepage_bytes":2097152,"memory_bytes":1020522496,"speculation":{"Speculation_Store_Bypass":"vulnerable","SpeculationIndirectBranch":"always enabled"},"hostname":"guest","machine_id":"bb35dafaa09147b7b5f449b39642b0d7","boot_id":"521e8455-05bf-467c-bd2d-42c31e5f67f8","uid":1000,"files":{}}','{"host":"local","reboots":0,"estimate_s":12,"profiles":[{"name":"as-is","toggles":[],"cmdline":null,"removed":[],"added":[],"exposes":[],"closes":[],"same_as":null},{"name":"second","toggles":[],"cmdline":null,"removed":[],"added":[],"exposes":[],"closes":[],"same_as":"as-is"},{"name":"third","toggles":[],"cmdline":null,"removed":[],"added":[],"exposes":[],"closes":[],"same_as":"as-is"}],"host_wide":[],"storage":null,"disk_bytes":0,"resolvable":{},"warnings":["second comes to the same state as as-is, so it measures noise","third comes to the same state as as-is, so it measures noise"]}','{"is_controller":true,"root_problem":null,"visited":false,"users":[],"databases":[],"package_manager":null,"attack_vectors":null,"knobs":null,"boot":null}');
INSERT INTO "hosts" VALUES(2,'local','running',1,NULL,NULL,'[{"name":"as-is","toggles":{}}]','[]','{"arch":"x86_64","vendor":"GenuineIntel","model":"Intel Core Processor (Haswell, no TSX)","cpus":1,"sockets":1,"cores":1,"flags":[],"bugs":["cpu_meltdown","spectre_v1","spectre_v2","spec_store_bypass","l1tf","mds","swapgs","itlb_multihit","srbds","mmio_unknown","bhi","its"],"microcode":"0x1","firmware":"QEMU 1.16.2-debian-1.16.2-1 04/01/2014","os":"Debian GNU/Linux 12 (bookworm)","kernel":"6.1.0-59-cloud-amd64","cmdline":"BOOT_IMAGE=/boot/vmlinuz-6.1.0-59-cloud-amd64 root=/dev/vda11 ro rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable quiet","vulnerabilities":{"mds":{"state":"vulnerable","text":"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown"},"spec_store_bypass":{"state":"vulnerable","text":"Vulnerable"},"mmio_stale_data":{"state":"unknown","text":"Unknown: No mitigations"},"srbds":{"state":"unknown","text":"Unknown: Dependent on hypervisor status"},"indirect_target_selection":{"state":"mitigated","text":"Mitigation: Aligned branch/return thunks"},"itlb_multihit":{"state":"mitigated","text":"KVM: Mitigation: VMX unsupported"},"l1tf":{"state":"mitigated","text":"Mitigation: PTE Inversion"},"meltdown":{"state":"mitigated","text":"Mitigation: PTI"},"spectre_v1":{"state":"mitigated","text":"Mitigation: usercopy/swapgs barriers and __user pointer sanitization"},"spectre_v2":{"state":"mitigated","text":"Mitigation: Retpolines; STIBP: disabled; RSB filling; PBRSB-eIBRS: Not affected; BHI: Retpoline"},"gather_data_sampling":{"state":"not_affected","text":"Not affected"},"reg_file_data_sampling":{"state":"not_affected","text":"Not affected"},"retbleed":{"state":"not_affected","text":"Not affected"},"spec_rstack_overflow":{"state":"not_affected","text":"Not affected"},"tsa":{"state":"not_affected","text":"Not affected"},"tsx_async_abort":{"state":"not_affected","text":"Not affected"},"vmscape":{"state":"not_affected","text":"Not affected"}},"virtualisation":"qemu","container":null,"smt":"notsupported","governor":null,"turbo":null,"thp":"always","hugepages":0,"hugepage_bytes":2097152,"memory_bytes":1020522496,"speculation":{"Speculation_Store_Bypass":"vulnerable","SpeculationIndirectBranch":"always enabled"},"hostname":"guest","machine_id":"bb35dafaa09147b7b5f449b39642b0d7","boot_id":"521e8455-05bf-467c-bd2d-42c31e5f67f8","uid":1000,"files":{}}','{"host":"local","reboots":0,"estimate_s":11,"profiles":[{"name":"as-is","toggles":[],"cmdline":null,"removed":[],"added":[],"exposes":[],"closes":[],"same_as":null}],"host_wide":[],"storage":{"path":"/home/lab/.labctl","device":"/dev/vda1","free_bytes":83119505408},"disk_bytes":71303168,"resolvable":{},"warnings":[]}','{"is_controller":true,"root_problem":null,"visited":false,"users":[],"databases":[],"package_manager":null,"attack_vectors":null,"knobs":null,"boot":null}');
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    time REAL NOT NULL,
    host TEXT NOT NULL,
    kind TEXT NOT NULL,                        -- command, event, warning or result
    text TEXT NOT NULL
);
CREATE TABLE metrics (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    metric TEXT NOT NULL,
    value REAL NOT NULL,
    better TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
INSERT INTO "metrics" VALUES(1,0,'ops_per_s',100.0,'higher');
INSERT INTO "metrics" VALUES(1,1,'cpu_busy_percent',58.333,'lower');
INSERT INTO "metrics" VALUES(1,2,'cpu_user_percent',41.667,'lower');
INSERT INTO "metrics" VALUES(1,3,'cpu_system_percent',16.667,'lower');
INSERT INTO "metrics" VALUES(1,4,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(1,5,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(1,6,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(1,7,'busiest_core_percent',66.667,'lower');
INSERT INTO "metrics" VALUES(1,8,'context_switches_per_s',11966.667,'lower');
INSERT INTO "metrics" VALUES(2,0,'ops_per_s',100.0,'higher');
INSERT INTO "metrics" VALUES(2,1,'cpu_busy_percent',58.333,'lower');
INSERT INTO "metrics" VALUES(2,2,'cpu_user_percent',16.667,'lower');
INSERT INTO "metrics" VALUES(2,3,'cpu_system_percent',41.667,'lower');
INSERT INTO "metrics" VALUES(2,4,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(2,5,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(2,6,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(2,7,'busiest_core_percent',66.667,'lower');
INSERT INTO "metrics" VALUES(2,8,'context_switches_per_s',3800.0,'lower');
INSERT INTO "metrics" VALUES(3,0,'ops_per_s',100.0,'higher');
INSERT INTO "metrics" VALUES(3,1,'cpu_busy_percent',83.333,'lower');
INSERT INTO "metrics" VALUES(3,2,'cpu_user_percent',41.667,'lower');
INSERT INTO "metrics" VALUES(3,3,'cpu_system_percent',41.667,'lower');
INSERT INTO "metrics" VALUES(3,4,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(3,5,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(3,6,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(3,7,'busiest_core_percent',100.0,'lower');
INSERT INTO "metrics" VALUES(3,8,'context_switches_per_s',5700.0,'lower');
INSERT INTO "metrics" VALUES(4,0,'ops_per_s',100.0,'higher');
INSERT INTO "metrics" VALUES(4,1,'cpu_busy_percent',83.333,'lower');
INSERT INTO "metrics" VALUES(4,2,'cpu_user_percent',58.333,'lower');
INSERT INTO "metrics" VALUES(4,3,'cpu_system_percent',25.0,'lower');
INSERT INTO "metrics" VALUES(4,4,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(4,5,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(4,6,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(4,7,'busiest_core_percent',100.0,'lower');
INSERT INTO "metrics" VALUES(4,8,'context_switches_per_s',5400.0,'lower');
INSERT INTO "metrics" VALUES(6,0,'tps',12073.3,'higher');
INSERT INTO "metrics" VALUES(6,1,'latency_mean_us',81.0,'lower');
INSERT INTO "metrics" VALUES(6,2,'latency_p50_us',70.0,'lower');
INSERT INTO "metrics" VALUES(6,3,'latency_p95_us',115.0,'lower');
INSERT INTO "metrics" VALUES(6,4,'latency_p99_us',140.0,'lower');
INSERT INTO "metrics" VALUES(6,5,'buffer_hit_percent',9.99681410290447587402e+01,'higher');
INSERT INTO "metrics" VALUES(6,6,'server_cpu_us_per_op',59.507,'lower');
INSERT INTO "metrics" VALUES(6,7,'cpu_busy_percent',74.757,'lower');
INSERT INTO "metrics" VALUES(6,8,'cpu_user_percent',57.282,'lower');
INSERT INTO "metrics" VALUES(6,9,'cpu_system_percent',17.476,'lower');
INSERT INTO "metrics" VALUES(6,10,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(6,11,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(6,12,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(6,13,'busiest_core_percent',100.0,'lower');
INSERT INTO "metrics" VALUES(6,14,'context_switches_per_s',25080.583,'lower');
INSERT INTO "metrics" VALUES(7,0,'latency_p50_us',45.164,'lower');
INSERT INTO "metrics" VALUES(7,1,'latency_mean_us',98.56,'lower');
INSERT INTO "metrics" VALUES(7,2,'latency_p95_us',370.792,'lower');
INSERT INTO "metrics" VALUES(7,3,'latency_p99_us',1293.656,'lower');
INSERT INTO "metrics" VALUES(7,4,'latency_p999_us',3480.087,'lower');
INSERT INTO "metrics" VALUES(7,5,'ops_per_s',4980.0,'higher');
INSERT INTO "metrics" VALUES(7,6,'service_p50_us',41.744,'lower');
INSERT INTO "metrics" VALUES(7,7,'send_lag_p50_us',1.703,'lower');
INSERT INTO "metrics" VALUES(7,8,'generator_cpu_percent',22.5,'lower');
INSERT INTO "metrics" VALUES(7,9,'server_cpu_us_per_op',19.882,'lower');
INSERT INTO "metrics" VALUES(7,10,'cpu_busy_percent',35.5,'lower');
INSERT INTO "metrics" VALUES(7,11,'cpu_user_percent',24.0,'lower');
INSERT INTO "metrics" VALUES(7,12,'cpu_system_percent',11.5,'lower');
INSERT INTO "metrics" VALUES(7,13,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(7,14,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(7,15,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(7,16,'busiest_core_percent',36.0,'lower');
INSERT INTO "metrics" VALUES(7,17,'context_switches_per_s',25329.703,'lower');
INSERT INTO "metrics" VALUES(8,0,'tps',11306.2,'higher');
INSERT INTO "metrics" VALUES(8,1,'latency_mean_us',87.0,'lower');
INSERT INTO "metrics" VALUES(8,2,'latency_p50_us',87.0,'lower');
INSERT INTO "metrics" VALUES(8,3,'latency_p95_us',117.0,'lower');
INSERT INTO "metrics" VALUES(8,4,'latency_p99_us',131.0,'lower');
INSERT INTO "metrics" VALUES(8,5,'buffer_hit_percent',9.99666759233546287077e+01,'higher');
INSERT INTO "metrics" VALUES(8,6,'server_cpu_us_per_op',64.403,'lower');
INSERT INTO "metrics" VALUES(8,7,'cpu_busy_percent',74.272,'lower');
INSERT INTO "metrics" VALUES(8,8,'cpu_user_percent',54.585,'lower');
INSERT INTO "metrics" VALUES(8,9,'cpu_system_percent',19.687,'lower');
INSERT INTO "metrics" VALUES(8,10,'cpu_irq_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(8,11,'cpu_iowait_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(8,12,'cpu_steal_percent',0.0,'lower');
INSERT INTO "metrics" VALUES(8,13,'busiest_core_percent',100.0,'lower');
INSERT INTO "metrics" VALUES(8,14,'context_switches_per_s',23523.301,'lower');
CREATE TABLE outputs (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    output TEXT NOT NULL
);
CREATE TABLE reboots (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    seconds REAL NOT NULL
);
CREATE TABLE remembered_hosts (host TEXT NOT NULL UNIQUE);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    "case" TEXT NOT NULL,
    profile TEXT NOT NULL,
    round INTEGER,
    attempt INTEGER NOT NULL,
    status TEXT NOT NULL,                      -- 'failed' until the run is finished
    headline TEXT NOT NULL,
    warnings TEXT NOT NULL,                    -- JSON
    error TEXT,
    kind TEXT NOT NULL,
    params TEXT NOT NULL,                      -- JSON
    identity TEXT NOT NULL,                    -- JSON
    state INTEGER REFERENCES states,
    command TEXT NOT NULL,
    started REAL,
    ended REAL
);
INSERT INTO "runs" VALUES(1,1,'local','echo','third',1,1,'ok','ops_per_s','[]',NULL,'command','{"warmup":0.0,"duration":1.0,"run":"echo rate 100; echo total 100","prepare":"","setup":"","teardown":"","server_pid":"","metrics":[{"name":"ops_per_s","pattern":"^total (\\d+)","better":"higher","take":"last","factor":1.0}],"sample":"^rate (?P<rate>\\d+)","timeout":null,"clients":1,"variant":"","env":{},"generator_cpus":null}','{}',1,'',1.79827568789643859863e+09,1.79827568796664547922e+09);
INSERT INTO "runs" VALUES(2,1,'local','echo','as-is',1,1,'ok','ops_per_s','["other load: other processes kept 0.5 CPUs busy; stop them, and run again"]',NULL,'command','{"warmup":0.0,"duration":1.0,"run":"echo rate 100; echo total 100","prepare":"","setup":"","teardown":"","server_pid":"","metrics":[{"name":"ops_per_s","pattern":"^total (\\d+)","better":"higher","take":"last","factor":1.0}],"sample":"^rate (?P<rate>\\d+)","timeout":null,"clients":1,"variant":"","env":{},"generator_cpus":null}','{}',1,'',1.79827568802112030977e+09,1.79827568808184599883e+09);
INSERT INTO "runs" VALUES(3,1,'local','echo','second',1,1,'ok','ops_per_s','["other load: other processes kept 0.7 CPUs busy; stop them, and run again"]',NULL,'command','{"warmup":0.0,"duration":1.0,"run":"echo rate 100; echo total 100","prepare":"","setup":"","teardown":"","server_pid":"","metrics":[{"name":"ops_per_s","pattern":"^total (\\d+)","better":"higher","take":"last","factor":1.0}],"sample":"^rate (?P<rate>\\d+)","timeout":null,"clients":1,"variant":"","env":{},"generator_cpus":null}','{}',1,'',1.79827568812720537186e+09,1.79827568818911933895e+09);
INSERT INTO "runs" VALUES(4,1,'local','echo','second',2,1,'ok','ops_per_s','["other load: other processes kept 0.7 CPUs busy; stop them, and run again"]',NULL,'command','{"warmup":0.0,"duration":1.0,"run":"echo rate 100; echo total 100","prepare":"","setup":"","teardown":"","server_pid":"","metrics":[{"name":"ops_per_s","pattern":"^total (\\d+)","better":"higher","take":"last","factor":1.0}],"sample":"^rate (?P<rate>\\d+)","timeout":null,"clients":1,"variant":"","env":{},"generator_cpus":null}','{}',1,'',1.79827568824856519691e+09,1.79827568831918334964e+09);
INSERT INTO "runs" VALUES(5,1,'local','echo','as-is',2,1,'failed','','[]','the run was cut short','command','{"warmup":0.0,"duration":1.0,"run":"echo rate 100; echo total 100","prepare":"","setup":"","teardown":"","server_pid":"","metrics":[{"name":"ops_per_s","pattern":"^total (\\d+)","better":"higher","take":"last","factor":1.0}],"sample":"^rate (?P<rate>\\d+)","timeout":null,"clients":1,"variant":"","env":{},"generator_cpus":null}','{}',1,'',1.79827568837322211269e+09,NULL);
INSERT INTO "runs" VALUES(6,2,'local','pgbench','as-is',1,1,'ok','tps','["other load: other processes kept 0.5 CPUs busy; stop them, and run again"]',NULL,'pgbench','{"warmup":0.0,"duration":1.0,"prewarm":true,"drop_caches":false,"timeout":120.0,"size":null,"scale":1,"clients":1,"reset":"none","mode":null,"scripts":[],"setup":null,"threads":1,"protocol":"simple","transport":"socket","rate":null,"sampling":0.13,"generator_cpus":null,"huge_pages":false,"data_path":"/home/lab/.labctl/data/postgresql-15-pgbench_1","data_device":"/dev/vda1","data_free_bytes":83119239168}','{"server":"PostgreSQL 15.18 (Debian 15.18-0+deb12u1) on x86_64-pc-linux-gnu, compiled by gcc (Debian 12.2.0-14+deb12u1) 12.2.0, 64-bit","server settings":"autovacuum=off, data_checksums=off, dynamic_shared_memory_type=posix, fsync=off, jit=off, max_connections=100, max_wal_size=1GB, min_wal_size=80MB, shared_buffers=48MB","prewarmed":"shared buffers","pgbench":"15.18 (Debian 15.18-0+deb12u1)"}',2,'',1.79827569159455728526e+09,1.79827569285898756978e+09);
INSERT INTO "runs" VALUES(7,2,'local','kv','as-is',1,1,'ok','latency_p50_us','["other load: other processes kept 0.3 CPUs busy; stop them, and run again"]',NULL,'kv','{"warmup":0.0,"duration":1.0,"rate":"10%","arrivals":"even","read_percent":80,"keys":100,"value_size":1024,"clients":2,"processes":1,"transport":"socket","generator_cpus":null,"python":null,"timeout":10.0,"server":"Valkey 9.1.0","rate_per_s":4980,"peak_per_s":49803}','{"server version":"Valkey 9.1.0, build a5de052e7c81c00a","server settings":"appendfsync=everysec appendonly=no disable-thp=no hz=10 io-threads=1 maxmemory=0 maxmemory-policy=noeviction save=","generator":"25dcc8a1b4 on Python 3.11.2"}',2,'',1.79827569286389231679e+09,1.79827569420004582407e+09);
INSERT INTO "runs" VALUES(8,2,'local','pgbench','as-is',2,1,'ok','tps','["other load: other processes kept 0.5 CPUs busy; stop them, and run again"]',NULL,'pgbench','{"warmup":0.0,"duration":1.0,"prewarm":true,"drop_caches":false,"timeout":120.0,"size":null,"scale":1,"clients":1,"reset":"none","mode":null,"scripts":[],"setup":null,"threads":1,"protocol":"simple","transport":"socket","rate":null,"sampling":0.13,"generator_cpus":null,"huge_pages":false,"data_path":"/home/lab/.labctl/data/postgresql-15-pgbench_1","data_device":"/dev/vda1","data_free_bytes":83119239168}','{"server":"PostgreSQL 15.18 (Debian 15.18-0+deb12u1) on x86_64-pc-linux-gnu, compiled by gcc (Debian 12.2.0-14+deb12u1) 12.2.0, 64-bit","server settings":"autovacuum=off, data_checksums=off, dynamic_shared_memory_type=posix, fsync=off, jit=off, max_connections=100, max_wal_size=1GB, min_wal_size=80MB, shared_buffers=48MB","prewarmed":"shared buffers","pgbench":"15.18 (Debian 15.18-0+deb12u1)"}',2,'',1.79827569423786807058e+09,1.79827569549250435823e+09);
INSERT INTO "runs" VALUES(9,2,'local','kv','as-is',2,1,'failed','','[]','the run was cut short','kv','{"warmup":0.0,"duration":1.0,"rate":"10%","arrivals":"even","read_percent":80,"keys":100,"value_size":1024,"clients":2,"processes":null,"transport":null,"generator_cpus":null,"python":null,"timeout":10.0}','{}',2,'',1.79827569549520468713e+09,NULL);
CREATE TABLE samples (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    elapsed_s REAL NOT NULL,
    time REAL,
    warmup INTEGER NOT NULL,
    rate REAL NOT NULL,
    latency_us REAL,
    p99_us REAL,
    PRIMARY KEY (run, elapsed_s)
) WITHOUT ROWID;
INSERT INTO "samples" VALUES(1,3.47193000004608620656e-03,1.79827568793860030171e+09,0,100.0,NULL,NULL);
INSERT INTO "samples" VALUES(2,2.15080300006320612737e-03,1.79827568805758190159e+09,0,100.0,NULL,NULL);
INSERT INTO "samples" VALUES(3,2.77300899995225336169e-03,1.79827568816353535654e+09,0,100.0,NULL,NULL);
INSERT INTO "samples" VALUES(4,4.02468599997973797144e-03,1.79827568828833103176e+09,0,100.0,NULL,NULL);
INSERT INTO "samples" VALUES(6,1.0,1.79827569277088379854e+09,0,12073.3,81.0,NULL);
INSERT INTO "samples" VALUES(7,1.0,1.7982756941601846218e+09,0,4980.0,98.56,1293.656);
INSERT INTO "samples" VALUES(8,1.0,1.79827569539162802694e+09,0,11306.2,87.0,NULL);
CREATE TABLE states (
    id INTEGER PRIMARY KEY,
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    state TEXT NOT NULL                        -- JSON
);
INSERT INTO "states" VALUES(1,1,'{"toggles":{},"protections":{"pti":1,"spectre_v1":1,"spectre_v2":1,"spectre_v2:retpoline":1,"spec_store_bypass":0,"l1tf":1,"mds":1,"srbds":0,"indirect_target_selection":1,"indirect_target_selection:kernel":1,"nosmt":0,"process_ssbd":0,"process_stibp":0},"settings":{"kernel":"6.1.0-59-cloud-amd64","pcid":"off","invpcid":"off","tsx":"off","thp":"always","hugepages":"0"},"vulnerabilities":{"mds":"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown","spec_store_bypass":"Vulnerable","mmio_stale_data":"Unknown: No mitigations","srbds":"Unknown: Dependent on hypervisor status","indirect_target_selection":"Mitigation: Aligned branch/return thunks","itlb_multihit":"KVM: Mitigation: VMX unsupported","l1tf":"Mitigation: PTE Inversion","meltdown":"Mitigation: PTI","spectre_v1":"Mitigation: usercopy/swapgs barriers and __user pointer sanitization","spectre_v2":"Mitigation: Retpolines; STIBP: disabled; RSB filling; PBRSB-eIBRS: Not affected; BHI: Retpoline","gather_data_sampling":"Not affected","reg_file_data_sampling":"Not affected","retbleed":"Not affected","spec_rstack_overflow":"Not affected","tsa":"Not affected","tsx_async_abort":"Not affected","vmscape":"Not affected"},"exposed":["mds","spec_store_bypass"],"kernel":"6.1.0-59-cloud-amd64","cmdline":"root=/dev/vda11 ro rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable quiet","unverified":[]}');
INSERT INTO "states" VALUES(2,2,'{"toggles":{},"protections":{"pti":1,"spectre_v1":1,"spectre_v2":1,"spectre_v2:retpoline":1,"spec_store_bypass":0,"l1tf":1,"mds":1,"srbds":0,"indirect_target_selection":1,"indirect_target_selection:kernel":1,"nosmt":0,"process_ssbd":0,"process_stibp":0},"settings":{"kernel":"6.1.0-59-cloud-amd64","pcid":"off","invpcid":"off","tsx":"off","thp":"always","hugepages":"0"},"vulnerabilities":{"mds":"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown","spec_store_bypass":"Vulnerable","mmio_stale_data":"Unknown: No mitigations","srbds":"Unknown: Dependent on hypervisor status","indirect_target_selection":"Mitigation: Aligned branch/return thunks","itlb_multihit":"KVM: Mitigation: VMX unsupported","l1tf":"Mitigation: PTE Inversion","meltdown":"Mitigation: PTI","spectre_v1":"Mitigation: usercopy/swapgs barriers and __user pointer sanitization","spectre_v2":"Mitigation: Retpolines; STIBP: disabled; RSB filling; PBRSB-eIBRS: Not affected; BHI: Retpoline","gather_data_sampling":"Not affected","reg_file_data_sampling":"Not affected","retbleed":"Not affected","spec_rstack_overflow":"Not affected","tsa":"Not affected","tsx_async_abort":"Not affected","vmscape":"Not affected"},"exposed":["mds","spec_store_bypass"],"kernel":"6.1.0-59-cloud-amd64","cmdline":"root=/dev/vda11 ro rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable quiet","unverified":[]}');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX states_by_experiment ON states (experiment);
CREATE INDEX runs_by_experiment ON runs (experiment);
CREATE INDEX runs_by_state ON runs (state);
CREATE INDEX cores_by_time ON cores (experiment, host, time);
CREATE INDEX log_by_experiment ON log (experiment);
CREATE VIEW results AS
SELECT r.experiment, e.name AS recipe, r.host, r."case", r.profile, r.round, r.attempt, r.status,
       m.metric, m.value, m.better, m.metric = r.headline AS headline, r.profile = e.baseline AS baseline,
       strftime('%Y-%m-%dT%H:%M:%SZ', r.started, 'unixepoch') AS started, r.id AS run
FROM runs r JOIN experiments e ON e.id = r.experiment JOIN metrics m ON m.run = r.id;
CREATE VIEW timeline AS
SELECT r.experiment, r.host, r."case", r.profile, r.round, r.attempt, r.status,
       s.elapsed_s, s.warmup, s.rate, s.latency_us, s.p99_us,
       strftime('%Y-%m-%dT%H:%M:%SZ', s.time, 'unixepoch') AS time, r.id AS run
FROM runs r JOIN samples s ON s.run = r.id;
CREATE VIEW machines AS
SELECT experiment, host, status, restored, json_extract(facts, '$.model') AS model,
       json_extract(facts, '$.cpus') AS cpus, json_extract(facts, '$.kernel') AS kernel,
       json_extract(facts, '$.microcode') AS microcode, json_extract(facts, '$.cmdline') AS cmdline,
       json_extract(facts, '$.virtualisation') AS virtualisation
FROM hosts;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('experiments',2);
INSERT INTO "sqlite_sequence" VALUES('runs',9);
COMMIT;
