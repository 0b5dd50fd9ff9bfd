# labctl's lease. It goes with the record in /var/lib/labctl-change/record.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
fifo=/run/labctl-lease; [ -d /run ] || fifo=/var$fifo
usual=1800; left=$usual
rm -f $fifo; mkfifo -m 600 $fifo && chown 65534 $fifo && exec 3<>$fifo
while :; do
  { text=$(sed "s/^\"expires\": .*/\"expires\": $(($(date +%s) + left)),/" /var/lib/labctl-change/record) &&
    printf '%s\n' "$text" | dd of=/var/lib/labctl-change/record.next conv=fsync && mv /var/lib/labctl-change/record.next /var/lib/labctl-change/record; } 2>/dev/null
  word=$(timeout $left sh -c 'read -r word || exit 124; echo "$word"' <&3); [ $? = 124 ] && break
  case $word in stop) rm -f $fifo; exit ;; '' | 0* | *[!0-9]* | ??????????*) left=$usual ;; *) left=$word ;; esac
done
rm -f $fifo
echo "labctl: the lease has run out"
[ -f /var/lib/labctl-change/undo ] && exec sh /var/lib/labctl-change/undo
grep -qF labctl.boot= /proc/cmdline || exit
if grep -qs '^LOAD_KEXEC=.*true' /etc/default/kexec /etc/default/kexec.d/*; then
  echo labctl >/no-kexec-reboot
fi
systemctl --no-block --job-mode=replace-irreversibly start reboot.target
